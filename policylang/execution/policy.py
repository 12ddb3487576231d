"""The public face of a compiled policy."""

import operator
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from policylang.check import check_file, check_text
from policylang.check.checker import StrPath
from policylang.check.graph import Program
from policylang.compiler import shared
from policylang.errors import InputError
from policylang.execution.batch import Batch
from policylang.execution.binding import bind_params, check_context
from policylang.execution.engine import Engine, Step
from policylang.execution.explain import explain
from policylang.execution.explanation import Explanation
from policylang.execution.lists import find_lists
from policylang.execution.ranking import RankedLists, Ranking, Unmet
from policylang.execution.shortcut import shortcut
from policylang.execution.tables import as_table
from policylang.kernels.jit import Floats, Ints

AnyTable = TypeVar("AnyTable")
Values = Mapping[str, Any] | None

_ALL = 2**62


class Policy:
    """A checked and compiled policy. It is immutable, safe to share between threads, and picklable.

    Candidates are a mapping of columns (arrays, lists, tensors), a list of row dicts, or a pandas, Polars or Arrow
    table. A mistake in them raises `InputError`.
    """

    __slots__ = ("_engine", "_shortcut")
    _engine: Engine
    _shortcut: Any

    def __init__(self, program: Program, device: str = "cpu") -> None:
        engine = Engine(program, device)
        object.__setattr__(self, "_engine", engine)
        object.__setattr__(self, "_shortcut", shortcut(engine))

    @property
    def program(self) -> Program:
        """What the checker found: the inputs, the score's range, each signal's direction."""
        return self._engine.program

    @property
    def kernel_source(self) -> str:
        """The generated Numba source."""
        return "\n\n".join(step.stage.source for step in (*self._engine.features.values(), self._engine.main))

    def warm(self) -> None:
        """Does now what the first `rank`, with history or without, would otherwise wait for."""
        self._engine.warm()

    def rank(
        self,
        candidates: Any,
        k: int | None = None,
        *,
        params: Values = None,
        context: Values = None,
        history: Any = None,
    ) -> Ranking:
        """The best k candidates of one list, or all of them. `history` holds the rows already served, in order."""
        if history is None and context is None and (ranking := self._shortcut(candidates, k, params)) is not None:
            return ranking
        places, scores, report = self._bind(self._engine.main, candidates, None, params, context, history).rank(
            _slots(k)
        )
        return Ranking(places, scores, self._unmet(report))

    def score(self, candidates: Any, *, by: str | None = None, params: Values = None, context: Values = None) -> Floats:
        """One score for each row, in input order. The rows are one list, unless the column `by` names several."""
        step = self._engine.step((self.program.score,))
        batch = self._bind(step, candidates, by, params, context)
        scores = batch.values(step)[0]
        if batch.lists.rows is not None:
            scores[batch.lists.rows] = scores.copy()
        return scores

    def rank_table(
        self,
        table: AnyTable,
        by: str | None = None,
        k: int | None = None,
        *,
        params: Values = None,
        context: Values = None,
    ) -> AnyTable:
        """Ranks each list that the column `by` names. Returns the ranked rows with `policy_rank` and `policy_score`."""
        return self.rank_lists(table, by, k, params=params, context=context).taken_from(table)

    def rank_lists(
        self, table: Any, by: str | None = None, k: int | None = None, *, params: Values = None, context: Values = None
    ) -> RankedLists:
        """`rank_table` as arrays, without copying the table's columns."""
        batch = self._bind(self._engine.main, table, by, params, context)
        places, scores, report = batch.rank(_slots(k))
        lengths = np.ascontiguousarray(report[:, 0])
        ranks = shared.count_up(lengths)
        misses = np.count_nonzero(report[:, 1:], axis=0).tolist()
        unmet = {rule.text: count for rule, count in zip(self._engine.plan.rules, misses, strict=True)}
        return RankedLists(batch.lists.in_table(places), ranks, scores, lengths, unmet)

    def explain(
        self,
        candidates: Any,
        k: int | None = None,
        *,
        params: Values = None,
        context: Values = None,
        history: Any = None,
    ) -> Explanation:
        """Ranks as `rank` does, and says for each served candidate how it was scored and why it took its slot."""
        batch = self._bind(self._engine.main, candidates, None, params, context, history)
        places, scores, report = batch.rank(_slots(k))
        return explain(batch, _slots(k), Ranking(places, scores, self._unmet(report)))

    def trace(
        self, candidates: Any, nodes: Sequence[int], *, params: Values = None, context: Values = None
    ) -> dict[int, list[float]]:
        """The kernel's value of some nodes of `program` in each row, for testing. An overflow is left in, as NaN."""
        step = self._engine.step(tuple(nodes))
        values = self._bind(step, candidates, None, params, context).values(step, checked=False)
        return dict(zip(nodes, values.tolist(), strict=True))

    def _bind(
        self, step: Step, native: Any, by: str | None, params: Values, context: Values, history: Any = None
    ) -> Batch:
        declared, table = self._engine.program.declared, as_table(native)
        settings = {} if params is None else bind_params(params, declared)
        given = {} if context is None else check_context(context, declared)
        batch = Batch(self._engine, step, table, find_lists(table, by), settings, given)
        if history is not None:
            try:
                served = as_table(history)
            except InputError as error:
                raise error.at(error.row, "history") from None
            batch.remember(served)
        return batch

    def _unmet(self, report: Ints) -> list[Unmet]:
        unmet = [
            (rule.node, rule.text, slot)
            for rule, slot in zip(self._engine.plan.rules, report.tolist()[0][1:], strict=True)
            if slot
        ]
        return [Unmet(text, slot) for _, text, slot in sorted(unmet)] if unmet else []

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("a Policy is immutable")

    def __reduce__(self) -> tuple[Any, ...]:
        return Policy, (self.program, self._engine.device)

    def __repr__(self) -> str:
        return f"<Policy {self.program.path}: {self.program.nodes[self.program.sequencer].span.brief}>"


def load(path: StrPath, models: Mapping[str, StrPath] | None = None, device: str = "cpu") -> Policy:
    """Checks and compiles a policy file. `models` gives other files for its models, which run on `device`."""
    return Policy(check_file(path, models).accepted(), device)


def compile(text: str, models: Mapping[str, StrPath] | None = None, device: str = "cpu") -> Policy:
    """Checks and compiles a policy's text. Its imports and models are found from the working directory."""
    if not isinstance(text, str):
        raise TypeError(f"compile takes a policy's text, not {type(text).__name__}; for a file, call `load`")
    return Policy(check_text(text, models=models).accepted(), device)


def _slots(k: Any) -> int:
    if k is None:
        return _ALL
    if isinstance(k, bool) or not isinstance(k, int | np.integer) or k < 0:
        raise InputError(f"k is {k!r}: give a whole number of 0 or more, or None for the whole list", "k")
    return min(operator.index(k), _ALL)
