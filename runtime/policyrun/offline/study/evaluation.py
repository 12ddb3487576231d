"""Measures policies on the same lists, each against a baseline."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from policylang.errors import InputError
from policylang.execution.ranking import RankedLists
from policylang.kernels.jit import Ints
from policyrun.offline.study.metrics import Metrics
from policyrun.offline.study.pools import Pools
from policyrun.offline.study.statistics import LEVEL, Estimate, estimate_mean, holm


@dataclass
class Measure:
    estimate: Estimate
    change: Estimate | None  # paired, from the baseline
    p: float = math.nan  # of that, corrected for every comparison of the evaluation

    @property
    def is_significant(self) -> bool:
        return self.p < LEVEL


@dataclass(frozen=True)
class Outcome:
    ranked: RankedLists
    measures: dict[str, Measure]
    coverage: float | None  # the share of the artists that were served at all


@dataclass(frozen=True)
class Evaluation:
    metrics: Metrics
    user: str | None  # the column that was resampled, if not the lists
    baseline: str
    outcomes: dict[str, Outcome]

    @property
    def comparisons(self) -> int:
        return sum(
            not math.isnan(measure.p) for outcome in self.outcomes.values() for measure in outcome.measures.values()
        )

    @property
    def summary(self) -> str:
        metrics, count = self.metrics, len(self.metrics.pools.sizes)
        return (
            f"{'Whole lists' if metrics.k is None else f'The top {metrics.k}'}. Lists: {count:,}; with no positive "
            f"`{metrics.label}`: {metrics.without_positive:,}. Intervals are 95%, resampled by {self.user or 'list'}. "
            f"Tests are paired with {self.baseline}, and corrected for their number ({self.comparisons})."
        )

    def as_json(self) -> dict[str, Any]:
        count = len(self.metrics.pools.sizes)
        policies = [
            {
                "name": name,
                "metrics": {metric: _measure_json(measure) for metric, measure in outcome.measures.items()},
                "artist_coverage": outcome.coverage,
                "unmet": {rule: lists / count for rule, lists in outcome.ranked.unmet.items()},
            }
            for name, outcome in self.outcomes.items()
        ]
        return {
            "version": 1,
            "k": self.metrics.k,
            "label": self.metrics.label,
            "lists": count,
            "lists_without_positive": self.metrics.without_positive,
            "resampled_by": self.user or "list",
            "baseline": self.baseline,
            "comparisons": self.comparisons,
            "policies": policies,
        }


def finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _measure_json(measure: Measure) -> dict[str, Any]:
    described = {"mean": finite(measure.estimate.value), "interval": [*map(finite, measure.estimate.interval)]}
    if measure.change is None:
        return described
    change = {"change": finite(measure.change.value), "change_interval": [*map(finite, measure.change.interval)]}
    return described | change | {"p": finite(measure.p)}


def users_of_lists(pools: Pools, user: str | None) -> tuple[str | None, Ints | None]:
    """The column and each list's user; None where there are not several."""
    user = user or next((name for name in ("user", "user_id") if pools.has(name)), None)
    if user is None:
        return None, None
    names = pools.texts(user)
    codes = names.rank("dense").fill_null(0).to_numpy().astype(np.int64)
    users = codes[pools.bounds[:-1]]
    for place in np.flatnonzero((codes == 0) | (codes != users[pools.list_of]))[:1]:
        with pools.file.naming_rows():
            raise InputError(f"`{user}` is empty, or differs within its list", user, int(pools.rows[place]))
    return (user, users) if users.min() < users.max() else (None, None)


def evaluate(
    metrics: Metrics, rankings: Mapping[str, RankedLists], names: Sequence[str], baseline: str, user: str | None = None
) -> Evaluation:
    pools, chosen = metrics.pools, metrics.select(names)
    user, clusters = users_of_lists(pools, user)
    base = {name: metric(rankings[baseline]) for name, metric in chosen.items()}
    artists = _artist_codes(pools) if pools.has("artist") else None
    outcomes = {}
    for policy, ranked in rankings.items():
        measures = {}
        for name, metric in chosen.items():
            values = metric(ranked)
            change = None if policy == baseline else estimate_mean(values - base[name], clusters)
            measures[name] = Measure(estimate_mean(values, clusters), change)
        coverage = None if artists is None else _distinct(artists[0][ranked.rows]) / max(artists[1], 1)
        outcomes[policy] = Outcome(ranked, measures, coverage)
    compared = [(m, m.change.p) for outcome in outcomes.values() for m in outcome.measures.values() if m.change]
    for (measure, _), p in zip(compared, holm([p for _, p in compared]), strict=True):
        measure.p = p
    return Evaluation(metrics, user, baseline, outcomes)


def _artist_codes(pools: Pools) -> tuple[Ints, int]:
    """A code for each place, 0 for no artist; and how many artists there are."""
    texts = pools.texts("artist")
    codes = texts.cast(pl.Enum(texts.drop_nulls().unique())).to_physical().cast(pl.Int64).fill_null(-1).to_numpy() + 1
    return codes, _distinct(codes)


def _distinct(codes: Ints) -> int:
    return int(np.count_nonzero(np.bincount(codes)[1:]))
