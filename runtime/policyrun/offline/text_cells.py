"""Gives cells that are text, from a CSV file or the command line, the type that the policy declares."""

import json
from typing import Any

import polars as pl

from policylang.check.graph import Input
from policylang.errors import InputError
from policylang.execution.numbers import wrong_cell
from policylang.operators.record import Kind

# These are empty only among numbers and flags: an artist may be called NA.
_EMPTY = ["", "na", "n/a", "#n/a", "nan", "null", "none"]
_FLAGS = {"true": "1", "yes": "1", "t": "1", "y": "1", "false": "0", "no": "0", "f": "0", "n": "0"}


def parse_cells(column: pl.Series, item: Input, decimal_comma: bool = False) -> Any:
    if item.kind is Kind.CATEGORY:
        # pandas writes whole numbers as 7.0 wherever one is missing.
        return column.str.strip_suffix(".0") if column.str.contains(r"^-?\d+\.0$").all() else column
    if item.kind in (Kind.SET, Kind.VECTOR):
        return [_json_list(cell, item, row) for row, cell in enumerate(column)]
    numbers = column.cast(pl.Float64, strict=False)
    if numbers.null_count() == column.null_count() and not decimal_comma:
        return numbers
    text = column.str.strip_chars().str.to_lowercase()
    text = text.replace({word: digit for word, digit in _FLAGS.items() if len(word) > 1 or item.kind is Kind.FLAG})
    if decimal_comma:
        for row in text.str.contains(".", literal=True).arg_true()[:1]:
            mixed = f"`{item.name}` is {column[row]!r}, and other cells of the file have a decimal comma"
            raise InputError(f"{mixed}: use one decimal mark, and none for thousands", item.name, row)
        text = text.str.replace(",", ".", literal=True)
    numbers = text.cast(pl.Float64, strict=False)
    for row in (numbers.is_null() & ~text.is_in(_EMPTY)).arg_true()[:1]:
        raise wrong_cell(
            item, column[row], row, "a flag (true, false, 1 or 0)" if item.kind is Kind.FLAG else "a number"
        )
    return numbers


def _json_list(cell: str | None, item: Input, row: int) -> Any:
    try:
        return json.loads(cell) if cell and cell.strip() else None
    except (ValueError, RecursionError):
        example = '["new", "sale"]' if item.kind is Kind.SET else "[0.1, 0.2]"
        raise wrong_cell(item, cell, row, f"a JSON list such as {example}") from None


def typed_without_loss(column: pl.Series) -> pl.Series:
    """Numbers or booleans where they spell the very same text; so 007 and a long id stay strings."""
    if column.dtype != pl.String or not column.count():
        return column
    if column.drop_nulls().is_in(["true", "false"]).all():
        return column == "true"
    for dtype in (pl.Int64, pl.Float64):
        typed = column.cast(dtype, strict=False)
        spelled = typed.cast(pl.String)
        same = spelled.eq_missing(column) | spelled.str.strip_suffix(".0").eq_missing(column)
        if same.all() and typed.is_between(-(2**53), 2**53).all():
            return typed
    return column
