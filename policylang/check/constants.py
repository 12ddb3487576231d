"""Reads the places where only a written constant will do."""

import math

from policylang.diagnostics import Mistake
from policylang.operators.ranges import Range
from policylang.syntax import tree


def number(expr: tree.Expr, allow_infinite: bool = False) -> float:
    if not isinstance(expr, tree.Literal) or isinstance(expr.value, str | bool):
        raise Mistake("expected a number here", expr.span, hint="write a constant such as `0.5`")
    if math.isinf(expr.value) and not allow_infinite:
        raise Mistake("`inf` is not a value", expr.span, hint="it stands only as the open side of a range")
    return float(expr.value)


def whole_number(expr: tree.Expr, within: Range) -> int:
    hint = f"write a whole number from {within.lo:,.0f} to {within.hi:,.0f}"
    if not isinstance(expr, tree.Literal) or type(expr.value) is not int:
        raise Mistake("expected a whole number here", expr.span, hint=hint)
    if expr.value not in within:
        raise Mistake(f"`{expr.span.brief}` is out of range", expr.span, hint=hint)
    return expr.value


def flag(expr: tree.Expr) -> float:
    if not isinstance(expr, tree.Literal) or expr.value not in (0, 1):
        raise Mistake("expected a flag here", expr.span, hint="write `true` or `false`")
    return float(expr.value)


def category(expr: tree.Expr) -> str:
    """A category is its text, so that 7 in a Parquet file and "7" in a CSV file are one value."""
    if not isinstance(expr, tree.Literal) or type(expr.value) not in (str, int):
        raise Mistake("expected a category here", expr.span, hint='write a string such as `"shoes"`, or a whole number')
    if expr.value == "":
        raise Mistake("an empty string is no category", expr.span, hint="an empty cell is absent: see `present`")
    if type(expr.value) is int and expr.span.text.startswith("0") and len(expr.span.text) > 1:
        raise Mistake("a number drops its leading zeros", expr.span, hint=f'write `"{expr.span.brief}"`')
    return str(expr.value)


def items(expr: tree.Expr, example: str) -> tuple[tree.Expr, ...]:
    if not isinstance(expr, tree.Items):
        raise Mistake("expected a list here", expr.span, hint=f"write it like `{example}`")
    return expr.items


def categories(expr: tree.Expr) -> tuple[str, ...]:
    return tuple(sorted({category(item) for item in items(expr, '["new", "sale"]')}))


def interval(lo: tree.Expr, hi: tree.Expr) -> Range:
    ends = number(lo, allow_infinite=True), number(hi, allow_infinite=True)
    if ends[0] > ends[1] or ends[0] == math.inf or ends[1] == -math.inf:
        raise Mistake("this range holds no value", lo.span._replace(end=hi.span.end), hint="put the lower end first")
    return Range.around(ends)
