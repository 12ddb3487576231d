"""The report's charts, drawn to SVG here, so that the page needs no script and no network."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import polars as pl
import vl_convert

from policylang.diagnostics import printable

_BLUE, _ORANGE, _GREY = "#2b6cb0", "#dd6b20", "#718096"


def _chart(table: pl.DataFrame) -> Any:
    rows = [
        {key: printable(cell) if isinstance(cell, str) else cell for key, cell in row.items()}
        for row in table.to_dicts()
    ]
    return alt.Chart({"values": rows})


def _svg(chart: Any) -> str:
    styled = chart.configure_view(stroke=None).configure_axis(
        labelFontSize=12, titleFontSize=12, labelLimit=300, gridColor="#eee"
    )
    return vl_convert.vegalite_to_svg(styled.to_dict(validate=False), allowed_base_urls=[])


def heatmap(
    table: pl.DataFrame, x: str, y: str = "", form: str = ".0%", rows: Sequence[str] = (), columns: Sequence[str] = ()
) -> str:
    """Of `row`, `column` and `value`. They stand in the order given, or else in the table's."""
    signed = (table["value"] < 0).any()
    values = table["value"].to_list() or [0.0]
    lo, hi = (-1.0, 1.0) if signed else (min(values), max(values))
    dark = 0.6 if signed else lo + 0.55 * (hi - lo)
    base = _chart(table).encode(
        x=alt.X(
            "column:N",
            title=x,
            sort=[*map(printable, columns)] or None,
            axis=alt.Axis(labelAngle=0, labelExpr="length(datum.label) > 11 ? split(datum.label, ' ') : datum.label"),
        ),
        y=alt.Y("row:N", title=y, sort=[*map(printable, rows)] or None),
    )
    scale = alt.Scale(scheme="blueorange" if signed else "blues", domain=[lo, hi], reverse=bool(signed))
    cells = base.mark_rect(stroke="white").encode(color=alt.Color("value:Q", scale=scale, legend=None))
    ink = alt.condition(f"abs(datum.value) > {dark!r}", alt.value("white"), alt.value("#222"))
    numbers = base.mark_text(fontSize=11).encode(text=alt.Text("value:Q", format=form), color=ink)
    return _svg(
        (cells + numbers).properties(width=alt.Step(52 if table["column"].n_unique() > 6 else 76), height=alt.Step(24))
    )


def frontier(table: pl.DataFrame) -> str:
    """Of `label`, `satisfaction`, `discovery`, their intervals, and `best`."""
    x = alt.X("satisfaction:Q", scale=alt.Scale(zero=False, padding=24), title="satisfaction")
    y = alt.Y("discovery:Q", scale=alt.Scale(zero=False, padding=16), title="discovery")
    base = _chart(table)
    across = base.mark_rule(color="#cbd5e0").encode(
        x=alt.X("satisfaction_lo:Q", title="satisfaction"), x2="satisfaction_hi:Q", y=y
    )
    upright = base.mark_rule(color="#cbd5e0").encode(
        y=alt.Y("discovery_lo:Q", title="discovery"), y2="discovery_hi:Q", x=x
    )
    line = base.transform_filter("datum.best").mark_line(color=_BLUE, strokeDash=[4, 3]).encode(x=x, y=y)
    colour = alt.condition("datum.best", alt.value(_BLUE), alt.value(_GREY))
    points = base.mark_circle(size=330, opacity=0.9).encode(x=x, y=y, color=colour, tooltip="name:N")
    labels = base.mark_text(color="white", fontSize=11, fontWeight="bold").encode(x=x, y=y, text="label:N")
    return _svg((line + across + upright + points + labels).properties(width=620, height=400))


def receptivity(table: pl.DataFrame) -> str:
    colour = alt.condition("datum.gap > 0", alt.value(_ORANGE), alt.value(_BLUE))
    x = alt.X("share:Q", title="share of discoveries", axis=alt.Axis(format=".0%"))
    y = alt.Y("gap:Q", title="stream rate: familiar less discoveries")
    return _svg(
        _chart(table)
        .mark_circle(size=18, opacity=0.45)
        .encode(x=x, y=y, color=colour)
        .properties(width=620, height=300)
    )


def trade_offs(table: pl.DataFrame) -> str:
    """Of `method`, `setting`, `satisfaction`, `objective` and `value`: a panel for each objective."""
    base = _chart(table).encode(
        x=alt.X("satisfaction:Q", scale=alt.Scale(zero=False), title="NDCG of satisfaction"),
        y=alt.Y("value:Q", scale=alt.Scale(zero=False), title="NDCG of the objective"),
        color=alt.Color("method:N", title=None, scale=alt.Scale(range=[_BLUE, _ORANGE])),
        order="setting:Q",
    )
    panels = (
        base.mark_line(point=True).properties(width=280, height=240).facet(column=alt.Column("objective:N", title=None))
    )
    return _svg(panels.resolve_scale(y="independent"))
