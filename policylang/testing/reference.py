"""A plain interpreter of the graph, for the kernels to be compared with. None is absent; NaN is an overflow."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from policylang.check.graph import INPUT, ITEMS, LITERAL, MODEL, USE, Input, Node, Program, reachable
from policylang.operators import OPERATORS
from policylang.operators.record import Kind, Operator, Role
from policylang.testing.call import Call, Row

Column = list[Any]
Values = dict[int, Column]


def evaluate(
    program: Program,
    call: Call,
    rows: Sequence[Row],
    roots: Iterable[int],
    revise: Callable[[int, Values], Column] | None = None,
) -> Values:
    """Each node's value in each row. `revise` may replace a node's values before others read them."""
    values: Values = {}
    for index in reachable(program.nodes, roots):
        values[index] = _column(program.nodes[index], values, call, rows)
        if revise:
            values[index] = revise(index, values)
    return values


def overflowed(value: Any) -> bool:
    if isinstance(value, list):
        return any(map(overflowed, value))
    return isinstance(value, float) and not math.isfinite(value)


def _column(node: Node, values: Values, call: Call, rows: Sequence[Row]) -> Column:
    if node.op == LITERAL:
        return [node.value] * len(rows)
    if node.op == INPUT:
        sources = {"param": [call.params] * len(rows), "context": [call.context] * len(rows), "signal": rows}
        return [_cell(node.value, source.get(node.value.name)) for source in sources[node.value.role]]
    if node.op == USE:
        return values[node.args[0]]
    record = OPERATORS.get(node.op)
    if node.op == MODEL or (record and record.reference is None):
        return [math.nan] * len(rows)
    inputs = [[values[arg][row] for arg in node.args] for row in range(len(rows))]
    if node.op == ITEMS or record is None:
        return [dict(zip(node.value, items, strict=True)) if node.kind is Kind.TABLE else items for items in inputs]
    keywords = {name: values[index][0] for name, index in node.keywords.items() if rows}
    if record.role is Role.ROW:
        return [_apply(record, arguments, keywords) for arguments in inputs]
    assert record.reference
    if not rows or overflowed(inputs):
        return [math.nan] * len(rows)
    try:
        return list(record.reference(*(values[arg] for arg in node.args), **keywords))
    except (ArithmeticError, ValueError):
        return [math.nan] * len(rows)


def _apply(record: Operator, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    assert record.reference
    if any(overflowed(value) and not record.input_at(i).carries_faults for i, value in enumerate(arguments)):
        return math.nan
    try:
        result = record.reference(*arguments, **keywords)
    except (ArithmeticError, ValueError, TypeError):  # in a branch that is not taken
        return math.nan
    return math.nan if isinstance(result, complex) or overflowed(result) else result


def _cell(item: Input, cell: Any) -> Any:
    if cell is None or cell == "" or cell != cell:
        cell = item.default
    if cell is None:
        return None
    if item.kind is Kind.CATEGORY:
        return str(cell)
    if item.kind is Kind.SET:
        return frozenset(map(str, cell))
    if item.kind is Kind.VECTOR:
        return tuple(map(float, cell))
    return min(max(float(cell), item.bounds.lo), item.bounds.hi)
