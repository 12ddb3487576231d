"""For one list, Python's overhead is most of the time. Columns of numbers and flags go straight to the kernels."""

from collections.abc import Callable
from typing import Any

import numpy as np

from policylang.check.graph import Input
from policylang.compiler.generate import is_boolean
from policylang.compiler.source import EVERY_ROW
from policylang.errors import InputError
from policylang.execution.binding import bind_params
from policylang.execution.engine import Engine
from policylang.execution.lists import bounds_of
from policylang.execution.numbers import flags, numbers
from policylang.execution.ranking import Ranking
from policylang.operators.record import Kind

# Written out for each number of columns, since a loop over them would take as long as scoring 500 rows.
# Only generated names go into it.
_RANK = """
def rank(candidates, k, params):
    if type(candidates) is not dict or (k is not None and (type(k) is not int or k < 0)):
        return None
    try:
        {lookups}
        size = len(c0)
        if {uneven}(len(candidates) > {count} and set(map(len, candidates.values())) != {{size}}):
            return None
        k = size if k is None or k > size else k
        slots = defaults if params is None else slots_for(params)
        bounds, order, scores = bounds_of(size), empty(k, integers), empty(k)
        {run}
    except (KeyError, TypeError, InputError):  # a column that is missing, of another kind, strided or wrong
        return None
    return Ranking(order, scores, []) if sound else None
"""
_LOOKUP = """c{i} = candidates[name{i}]
        if type(c{i}) is not ndarray or c{i}.dtype is not dtype{i}:
            c{i} = convert(c{i}, item{i})"""
_SORT = "sound = kernel(slots, bounds, k, order, scores, {data})"
_BEAM = """values = empty((outputs, size))
        sound = kernel(slots, bounds, EVERY_ROW, order, values.ravel(), {data})
        sound = sound and beam(values, bounds, k, order, scores, *beam_arguments) == k"""


def shortcut(engine: Engine) -> Callable[[Any, Any, Any], Ranking | None]:
    """A function that ranks, or gives None to leave the call to the full path: that one words every error."""
    step, plan, inputs = engine.main, engine.plan, engine.main.inputs
    simple = all(item.role == "signal" and (item.kind is Kind.NUMBER or is_boolean(item)) for item in inputs)
    if not (simple and inputs) or engine.predictors or plan.rules or plan.sequencer == "greedy":
        return lambda candidates, k, params: None

    unread_report = np.zeros((1, 1), np.int64)
    scope: dict[str, Any] = {
        "Ranking": Ranking,
        "InputError": InputError,
        "convert": _convert,
        "EVERY_ROW": EVERY_ROW,
        "ndarray": np.ndarray,
        "empty": np.empty,
        "integers": np.dtype(np.int64),
        "bounds_of": bounds_of,
        "defaults": step.stage.slots,
        "slots_for": lambda params: step.slots(bind_params(params, engine.program.declared)),
        "kernel": step.kernel,
        "outputs": step.stage.outputs,
        "pool": plan.constants.pool,
        "beam": engine.sequencer,
        "beam_arguments": (unread_report, 0, plan.table, plan.constants.pool, 0, *plan.settings),
    }
    for i, item in enumerate(inputs):
        scope |= {f"name{i}": item.name, f"item{i}": item, f"dtype{i}": np.dtype(bool if is_boolean(item) else float)}

    def each(template: str, separator: str = ", ", start: int = 0) -> str:
        return separator.join(template.format(i=i) for i in range(start, len(inputs)))

    source = _RANK.format(
        lookups=each(_LOOKUP, "\n        "),
        uneven=each("len(c{i}) != size or ", "", start=1),
        count=len(inputs),
        run=(_BEAM if engine.sequencer else _SORT).format(data="pool, " * step.stage.uses_pool + each("c{i}")),
    )
    exec(source, scope)
    return scope["rank"]


def _convert(column: Any, item: Input) -> Any:
    if type(column) is not list and type(column) is not np.ndarray:
        raise TypeError
    return numbers(column, item) if item.kind is Kind.NUMBER else flags(column, item)
