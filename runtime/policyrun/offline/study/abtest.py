"""Reads an experiment off its decision log and its outcomes: Table 3 of the OWA paper."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from policylang.diagnostics import listed
from policylang.errors import InputError
from policyrun.offline.columns import checked_column, number_column
from policyrun.offline.reading import DataFile
from policyrun.offline.study.evaluation import finite
from policyrun.offline.study.statistics import Estimate, difference, estimate_mean, holm
from policyrun.offline.times import DAY, milliseconds
from policyrun.serving.decisions import Decision

RETURN_RATE = "return_rate"
_MISMATCH_LEVEL = 0.001  # a false alarm would have a sound experiment thrown away


def exposures(decisions: Iterable[Decision]) -> pl.DataFrame:
    rows = ((d.unit, d.arm, d.share, round(d.time.timestamp() * 1000)) for d in decisions if d.arm is not None)
    return pl.DataFrame(
        rows, {"unit": pl.String, "arm": pl.String, "share": pl.Float64, "time": pl.Int64}, orient="row"
    )


def read_outcomes(file: DataFile, unit: str, metrics: Sequence[str]) -> pl.DataFrame:
    """A row for each thing that happened: its unit, its time if known, and each metric as a field of `values`."""
    with file.naming_rows():
        table = file.columns([number_column(name) for name in metrics])
        outcomes = pl.DataFrame(
            {
                "unit": file.texts(unit),
                "values": pl.DataFrame({n: checked_column(table, n) for n in metrics}).to_struct(),
            }
        )
        time = next((name for name in ("time", "ts", "timestamp") if file.header(name)), None)
        outcomes = outcomes.with_columns(time=milliseconds(file.series(time))) if time else outcomes
        for name, column in ((unit, "unit"), *([(time, "time")] if time else [])):
            for row in outcomes[column].is_null().arg_true()[:1]:
                raise InputError(f"`{name}` is empty", name, row)
    return outcomes


def analyse(exposed: pl.DataFrame, outcomes: pl.DataFrame, control: str) -> dict[str, Any]:
    """A unit belongs to the arm that first served it, so that a ramp-up selects no one out."""
    exposed = exposed.sort("time", maintain_order=True)
    units = exposed.group_by("unit", maintain_order=True).agg(
        pl.col("arm", "time").first(), moved=pl.col("arm").n_unique() > 1
    )
    units = units.rename({"time": "since"}).with_row_index("cluster")
    arms = sorted(units["arm"].unique(), key=lambda arm: (arm != control, arm))
    if control not in arms or len(arms) < 2:
        raise InputError(f"the log needs the arm `{control}` (--control) and another; it has {listed(arms) or 'none'}")

    joined = outcomes.join(units, "unit")
    unmatched = len(outcomes) - len(joined)
    activity = exposed.select("unit", "time")
    if "time" in outcomes.columns:
        joined, activity = (
            joined.filter(pl.col("time") >= pl.col("since")),
            pl.concat([activity, outcomes.select("unit", "time")]),
        )
    if joined.is_empty():
        raise InputError("no outcome belongs to a unit of the log, after it was first served")
    samples = {
        name: joined.select("arm", "cluster", value=pl.col("values").struct[name])
        for name in outcomes["values"].struct.fields
    }
    samples[RETURN_RATE] = _returns(units, activity)

    results = {arm: {name: _mean(sample.filter(arm=arm)) for name, sample in samples.items()} for arm in arms}
    tested = [(arm, name) for arm in arms[1:] for name in samples]
    ps = dict(
        zip(
            tested,
            holm([difference(results[arm][name], results[control][name]).p for arm, name in tested]),
            strict=True,
        )
    )
    return {
        "version": 1,
        "control": control,
        "arms": [
            {
                "name": arm,
                "units": len(units.filter(arm=arm)),
                "metrics": {
                    name: _described(own, results[control][name], ps.get((arm, name)))
                    for name, own in results[arm].items()
                },
            }
            for arm in arms
        ],
        "sizes": _check_sizes(exposed),
        "units_in_several_arms": int(units["moved"].sum()),
        "outcomes_used": len(joined),
        "outcomes_of_other_units": unmatched,
        "outcomes_before_exposure": len(outcomes) - unmatched - len(joined),
    }


def _returns(units: pl.DataFrame, activity: pl.DataFrame) -> pl.DataFrame:
    """Whether a unit was active from 1 to 7 days after it was first served; for units whose 7 days are over."""
    delay = pl.col("time") - pl.col("since")
    back = activity.join(units, "unit").filter(delay.is_between(DAY, 7 * DAY))["unit"].implode()
    watched = units.filter(pl.col("since") + 7 * DAY <= activity["time"].max())
    return watched.select("arm", "cluster", value=pl.col("unit").is_in(back).cast(pl.Float64))


def _mean(sample: pl.DataFrame) -> Estimate:
    return estimate_mean(sample["value"].to_numpy(), sample["cluster"].to_numpy().astype(np.int64))


def _described(own: Estimate, control: Estimate, p: float | None) -> dict[str, Any]:
    described = {"mean": finite(own.value), "interval": [*map(finite, own.interval)]}
    if p is None:
        return described
    change, scale = difference(own, control), abs(control.value) or math.nan
    # The delta method, for a ratio whose denominator is uncertain too.
    lift = Estimate(
        change.value / scale, math.hypot(own.error, own.value / scale * control.error) / scale, change.freedom
    )
    return described | {"lift": finite(lift.value), "lift_interval": [*map(finite, lift.interval)], "p": finite(p)}


def _check_sizes(exposed: pl.DataFrame) -> dict[str, Any]:
    """A chi-squared test of the arms' units against their shares, since the shares last changed."""
    shares = dict(exposed.unique("arm", keep="last").select("arm", "share").iter_rows())
    outdated = exposed.filter(pl.col("share") != pl.col("arm").replace_strict(shares))["time"]
    recent = exposed.filter(pl.col("time") > outdated.max()) if len(outdated) else exposed
    counts = dict(recent.unique(["unit", "arm"])["arm"].value_counts().iter_rows())
    cells = [(counts.get(arm, 0), share) for arm, share in shares.items()]
    unseen = 1 - sum(shares.values())  # the share of arms that served no one
    cells += [(0, unseen)] if unseen > 1e-9 else []
    total = sum(counts.values())
    statistic = sum((count - total * share) ** 2 / (total * share) for count, share in cells) if total else math.nan
    p = float(special.chdtrc(len(cells) - 1, statistic))
    return {"shares": shares, "units": counts, "p": finite(p), "mismatch": p < _MISMATCH_LEVEL}
