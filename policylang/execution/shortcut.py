"""For one list, Python's overhead is most of the time. Columns that need no binding go straight to the kernels."""

from collections.abc import Callable
from typing import Any

import numpy as np

from policylang.compiler.generate import is_boolean
from policylang.compiler.source import EVERY_ROW
from policylang.execution.binding import bind_params
from policylang.execution.engine import Engine
from policylang.execution.lists import bounds_of
from policylang.execution.ranking import Ranking
from policylang.operators.record import Kind

# Written out for each number of columns, since a loop over them would take as long as scoring 500 rows.
# Only generated names go into it.
_RANK = """
def rank(candidates, k, params):
    if type(candidates) is not dict or (k is not None and (type(k) is not int or k < 0)):
        return None
    try:
        {columns} = {lookups}
        size = len(c0)
        if not ({ready}) or (len(candidates) > {count} and set(map(len, candidates.values())) != {{size}}):
            return None
        k = size if k is None or k > size else k
        slots = defaults if params is None else slots_for(params)
        bounds, order, scores = bounds_of(size), empty(k, integers), empty(k)
        {run}
    except (KeyError, TypeError):  # a missing column; one with no length, or with gaps between its values
        return None
    return Ranking(order, scores, []) if sound else None
"""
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
        scope |= {f"name{i}": item.name, f"dtype{i}": np.dtype(bool if is_boolean(item) else float)}

    def each(template: str, separator: str = ", ") -> str:
        return separator.join(template.format(i=i) for i in range(len(inputs)))

    source = _RANK.format(
        columns=each("c{i}"),
        lookups=each("candidates[name{i}]"),
        ready=each("type(c{i}) is ndarray and c{i}.dtype is dtype{i} and len(c{i}) == size", " and "),
        count=len(inputs),
        run=(_BEAM if engine.sequencer else _SORT).format(data="pool, " * step.stage.uses_pool + each("c{i}")),
    )
    exec(source, scope)
    return scope["rank"]
