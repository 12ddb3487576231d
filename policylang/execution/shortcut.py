"""For one list, Python's overhead is most of the time. Columns that need no binding go straight to the kernels."""

from collections.abc import Callable
from typing import Any

import numpy as np

from policylang.compiler.generate import is_boolean
from policylang.compiler.source import EVERY_ROW
from policylang.execution.binding import bind_params
from policylang.execution.engine import Engine
from policylang.execution.lists import one_list
from policylang.execution.ranking import Ranking
from policylang.operators.record import Kind


def shortcut(engine: Engine) -> Callable[[Any, Any, Any], Ranking | None]:
    """A function that ranks, or gives None to leave the call to the full path: that one words every error."""
    step, plan, declared = engine.main, engine.plan, engine.program.declared
    simple = all(item.role == "signal" and (item.kind is Kind.NUMBER or is_boolean(item)) for item in step.inputs)
    if not (simple and step.inputs) or engine.predictors or plan.rules or plan.sequencer == "greedy":
        return lambda candidates, k, params: None

    wanted = [(item.name, np.dtype(bool if is_boolean(item) else float)) for item in step.inputs]
    start = [plan.constants.pool] if step.stage.uses_pool else []
    kernel, sequencer, defaults, ndarray = step.kernel, engine.sequencer, step.stage.slots, np.ndarray
    rest = (0, plan.table, plan.constants.pool, 0, *plan.settings)

    def rank(candidates: Any, k: Any, params: Any) -> Ranking | None:
        if type(candidates) is not dict or not (k is None or (type(k) is int and 0 <= k < 2**62)):
            return None
        try:
            columns = start.copy()
            for name, dtype in wanted:
                column = candidates[name]
                if type(column) is not ndarray or column.dtype is not dtype:
                    return None
                columns.append(column)
            size = len(column)
            for other in candidates.values():
                if len(other) != size:
                    return None
            slots = defaults if params is None else step.slots(bind_params(params, declared))
            bounds = one_list(size).bounds
            if sequencer is None:
                sound, order, scores = kernel(slots, bounds, size if k is None else k, *columns)
            else:
                sound, _, values = kernel(slots, bounds, EVERY_ROW, *columns)
                if sound:
                    sound, order, scores, _ = sequencer(values, bounds, size if k is None else k, *rest)
        except (KeyError, TypeError):  # a missing column; one with no length, or with gaps between its values
            return None
        return Ranking(order, scores, []) if sound else None

    return rank
