"""One HTML page with the OWA paper's tables and figures, each where the data has its columns."""

import math
from collections.abc import Callable, Iterable, Sequence
from html import escape
from pathlib import Path
from typing import Any

import polars as pl

from policylang.diagnostics import listed, printable
from policyrun.offline.study import charts
from policyrun.offline.study.analyses import ATTRIBUTES, LEVELS, Analyses
from policyrun.offline.study.evaluation import Evaluation, Measure, finite

_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
body {{ font: 15px/1.5 system-ui, sans-serif; color: #1a202c; background: white;
  max-width: 1240px; margin: 2em auto; padding: 0 1em }}
section {{ margin-top: 2.5em; overflow-x: auto }}
h2 {{ font-size: 1.15em; margin-bottom: 0 }}
p {{ max-width: 46em; color: #4a5568 }}
table {{ border-collapse: collapse; font-variant-numeric: tabular-nums; font-size: 13px }}
th, td {{ padding: .25em .5em; text-align: right; border-bottom: 1px solid #e2e8f0; white-space: nowrap }}
th:first-child, td:first-child {{ text-align: left }}
small {{ color: #718096 }}
.beside {{ display: flex; flex-wrap: wrap; gap: 0 2em; align-items: start }}
ol {{ font-size: 13px; margin: 0 }}
</style>
<h1>{title}</h1>
<p>{summary}</p>
<p>This replays a log. It shows how each policy orders the tracks that were played, and not what people would have
played had they been served others.</p>
{sections}
</html>
"""


def render_report(evaluation: Evaluation) -> str:
    found, names = Analyses(evaluation), list(evaluation.outcomes)
    tenths = "artists by how much they are played, in tenths of all rows (1 = the most)"
    level = "discoveries among the served tracks"
    parts: list[tuple[str, Sequence[str], str, Callable[[], str]]] = [
        (
            "Figure 4. Satisfaction and discovery",
            ["discovery"],
            "No other policy beats a blue one on both. The bars are 95% intervals.",
            lambda: _frontier(evaluation),
        ),
        (
            "Table 1. The policies",
            [],
            "Means over the lists, with half their intervals. An arrow marks a significant change from the baseline.",
            lambda: _results(evaluation),
        ),
        (
            "Table 2. The spread of discovery",
            ["discovery"],
            "The mean discovery score of a list's served tracks: its mean and percentiles over the lists.",
            lambda: _frame(found.discovery_spread()),
        ),
        (
            "Figure 1. How the signals go together",
            [next((name for name in ATTRIBUTES if found.pools.has(name)), "sim")],
            "Pearson's correlation, over all rows.",
            lambda: charts.heatmap(found.correlations(), "", form=".2f"),
        ),
        (
            "Figure 2. Discoveries and later streams",
            ["discovery", "track"],
            "Of the discoveries that were streamed or skipped, the share whose track the listener streamed again.",
            lambda: charts.heatmap(found.downstream(), "later lists in which it was streamed"),
        ),
        (
            "Figure 3. More discoveries, and who is served",
            ["discovery", "artist"],
            "A simulation: each list serves so many discoveries if it has them, the least played artists first, and "
            "fills up with no regard to any signal. Shares of the served tracks.",
            lambda: charts.heatmap(found.forced_discovery(), tenths, "discoveries"),
        ),
        (
            "Figure 5. Satisfaction at each level of discovery",
            ["discovery"],
            "Shares of the lists, with all policies together.",
            lambda: charts.heatmap(found.satisfaction_spread(), "satisfaction", "discoveries", rows=LEVELS),
        ),
        (
            "Figure 6. Each policy's lists, by level of discovery",
            ["discovery"],
            "First the share of its lists at each level, and then their mean satisfaction.",
            lambda: (
                charts.heatmap(found.discovery_levels(), level, rows=names, columns=LEVELS)
                + charts.heatmap(found.satisfaction_by_level(), level, form=".2f", rows=names, columns=LEVELS)
            ),
        ),
        (
            "Figure 7. Who takes to discoveries",
            ["discovery"],
            f"Each point is a {evaluation.user or 'list'}, of at most 1,500. In orange, familiar tracks did better.",
            lambda: charts.receptivity(found.receptivity()),
        ),
        (
            "Figure 8. Whose tracks are streamed",
            ["artist"],
            "Shares of the served tracks that were streamed.",
            lambda: charts.heatmap(found.stream_shares(), tenths, rows=names),
        ),
    ]
    sections = []
    for title, needed, caption, draw in parts:
        missing = [name for name in needed if not found.pools.has(name)]
        body = (
            f"<p>Not drawn: the data lacks {_text(listed(missing))}.</p>"
            if missing
            else f"<p>{_text(caption)}</p>{draw()}"
        )
        sections.append(f"<section><h2>{title}</h2>{body}</section>")
    title = f"Ranking policies on {Path(found.pools.file.name).name}"
    summary = evaluation.summary + " Tables and figures are numbered as in Mehrotra (CIKM 2021)."
    return _PAGE.format(title=_text(title), summary=_text(summary), sections="\n".join(sections))


def _text(text: str) -> str:
    return escape(printable(text))


def _frontier(evaluation: Evaluation) -> str:
    points = []
    for number, (name, outcome) in enumerate(evaluation.outcomes.items(), 1):
        point: dict[str, Any] = {"name": name, "label": str(number)}
        for metric in ("satisfaction", "discovery"):
            estimate = outcome.measures[metric].estimate
            point |= dict(
                zip(
                    (metric, f"{metric}_lo", f"{metric}_hi"),
                    map(finite, (estimate.value, *estimate.interval)),
                    strict=True,
                )
            )
        points += [point] if point["discovery"] is not None else []
    places = [(point["satisfaction"], point["discovery"]) for point in points]
    for point, (x, y) in zip(points, places, strict=True):
        point["best"] = not any(a >= x and b >= y and (a, b) != (x, y) for a, b in places)
    legend = "".join(
        f"<li value={p['label']}>{_text(p['name'])} <small>{p['satisfaction']:.3f}, {p['discovery']:.3f}</small></li>"
        for p in points
    )
    return f'<div class="beside">{charts.frontier(pl.DataFrame(points))}<ol>{legend}</ol></div>'


def _results(evaluation: Evaluation) -> str:
    first = evaluation.outcomes[evaluation.baseline]
    extra = [] if first.coverage is None else ["artist coverage"]
    rows = [
        [_text(name), *map(_measure, outcome.measures.values()), *(f"{outcome.coverage:.1%}" for _ in extra)]
        for name, outcome in evaluation.outcomes.items()
    ]
    count = len(evaluation.metrics.pools.sizes)
    unmet = [
        [_text(name), _text(rule), f"{lists / count:.1%}"]
        for name, outcome in evaluation.outcomes.items()
        for rule, lists in outcome.ranked.unmet.items()
    ]
    rules = "<br>" + _table(["policy", "rule", "lists in which it was unmet"], unmet) if unmet else ""
    return _table(["policy", *first.measures, *extra], rows) + rules


def _measure(measure: Measure) -> str:
    reach = measure.estimate.interval[1] - measure.estimate.value
    arrow = " ▼▲"[1 + (measure.change.value > 0)] if measure.change and measure.is_significant else ""
    return f"{arrow} {measure.estimate.value:.3f}" + (f" <small>±{reach:.3f}</small>" if math.isfinite(reach) else "")


def _frame(frame: pl.DataFrame) -> str:
    return _table(frame.columns, ([_text(name), *(f"{cell:.3f}" for cell in cells)] for name, *cells in frame.rows()))


def _table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The cells are HTML already."""
    head = "".join(f"<th>{_text(header)}</th>" for header in headers)
    return (
        f"<table><tr>{head}</tr>" + "".join(f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in rows) + "</table>"
    )
