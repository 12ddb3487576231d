"""Runs a policy's steps over the lists of one table. One list is a batch of one."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from policylang.check.graph import Model
from policylang.compiler.source import EVERY_ROW, LOCATE_FAULT
from policylang.errors import InputError
from policylang.execution.binding import Bound, bind_context, bind_signals, take_rows
from policylang.execution.categories import Vocabulary
from policylang.execution.engine import Engine, Step
from policylang.execution.faults import bad_input, overflow
from policylang.execution.lists import CHUNK_ROWS, Lists, chunk_cuts, in_parallel, one_list
from policylang.execution.numbers import NO_VECTORS, as_matrix, as_vectors
from policylang.execution.tables import Table
from policylang.kernels.jit import Floats, Ints, Vectors


class Ranked(NamedTuple):
    places: Ints  # of every list's ranking, one after another
    scores: Floats
    report: Ints | None  # for each list: its ranking's length, then each rule's first unmet slot. None for a sort


class Batch:
    def __init__(
        self,
        engine: Engine,
        step: Step,
        table: Table,
        lists: Lists,
        params: Mapping[str, float],
        context: Mapping[str, Any],
        parent: "Batch | None" = None,
    ) -> None:
        """Binds what `step` needs. A history shares the context and the vocabulary of its parent."""
        self.engine, self.lists, self.params, self.context = engine, lists, params, context
        self.vocabulary: Vocabulary = parent.vocabulary if parent else Vocabulary(engine.plan.constants)
        self.bound: Bound = bind_signals(table, lists, step.signals, self.vocabulary)
        for item in step.contexts:
            given = parent.bound[item.name] if parent else bind_context(table, lists, item, context, self.vocabulary)
            self.bound[item.name] = given
        self.size = table.size
        self.served, self._served_values, self._served_vectors = 0, np.empty(0), NO_VECTORS
        self._predictions: dict[str, Floats] = {}

    def remember(self, history: Table) -> None:
        """Takes in the rows that were served before this batch's one list."""
        plan = self.engine.plan
        if not history.size or not self.size or not any(index is not None for index in plan.history):
            return
        step = self.engine.step(plan.history)
        try:
            past = Batch(self.engine, step, history, one_list(history.size), self.params, self.context, self)
            self._served_values = past.values(step)
        except InputError as error:
            raise error if error.part else error.at(error.row, "history") from None
        self.served, self._served_vectors = history.size, past.bound[plan.vector] if plan.vector else NO_VECTORS

    def values(self, step: Step, checked: bool = True) -> Floats:
        """A step's outputs for every place, an output a row."""
        columns, pool = self._columns(step), self.vocabulary.pool
        parts = self._by_chunks(lambda a, b: self._run(step, columns, pool, a, b, EVERY_ROW, checked)[1])
        return (parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)).reshape(step.stage.outputs, self.size)

    def rank(self, k: int) -> Ranked:
        engine, step = self.engine, self.engine.main
        columns, pool = self._columns(step), self.vocabulary.pool

        def rank_chunk(first: int, last: int) -> Ranked:
            if engine.sequencer is None:
                return Ranked(*self._run(step, columns, pool, first, last, k), None)
            return self._sequence(self._run(step, columns, pool, first, last, EVERY_ROW)[1], pool, first, last, k)

        parts = self._by_chunks(rank_chunk)
        if len(parts) == 1:
            return parts[0]
        places, scores, reports = zip(*parts, strict=True)
        return Ranked(np.concatenate(places), np.concatenate(scores), engine.sequencer and np.concatenate(reports))

    def with_history(self, values: Floats) -> Floats:
        return np.concatenate([self._served_values, values], axis=1) if self.served else values

    def _sequence(self, values: Floats, pool: Ints, first: int, last: int, k: int) -> Ranked:
        plan, served = self.engine.plan, self.served
        bounds = self.lists.bounds[first : last + 1] + served if served else self.lists.bounds[first : last + 1]
        settings = plan.settings if plan.sequencer == "beam" else (*plan.settings, self._vectors())
        arguments = (self.with_history(values), bounds, k, served, plan.table, pool, self.vocabulary.limit, *settings)
        finite, places, scores, report = self.engine.sequencer(*arguments)
        if not finite:
            place = int(bounds[0]) - served + int(np.abs(values[0]).argmax())
            raise overflow(self.engine.main.inputs, self.bound, self.lists, place)
        return Ranked(places - served if served else places, scores, report)

    def _vectors(self) -> Vectors:
        name = self.engine.plan.vector
        if name and self.served:
            return as_vectors(np.concatenate([as_matrix(self._served_vectors), as_matrix(self.bound[name])]))
        return self.bound[name] if name else NO_VECTORS

    def _by_chunks(self, work: Any) -> list[Any]:
        bounds = self.lists.bounds
        if self.size <= CHUNK_ROWS:
            return [work(0, len(bounds) - 1)]
        # A sequencer clears a count for each category once a chunk, so a chunk has more rows than there are those.
        return in_parallel(work, chunk_cuts(bounds, max(CHUNK_ROWS, self.vocabulary.limit)))

    def _columns(self, step: Step) -> list[Any]:
        columns = step.stage.columns
        return [self._predict(column.name) if type(column) is Model else self.bound[column.name] for column in columns]

    def _predict(self, model: str) -> Floats:
        if model not in self._predictions:
            features = np.ascontiguousarray(self.values(self.engine.features[model]).T)
            self._predictions[model] = self.engine.predictors[model](features, self.lists.bounds)
        return self._predictions[model]

    def _run(
        self, step: Step, columns: list[Any], pool: Ints, first: int, last: int, k: int, checked: bool = True
    ) -> tuple[Ints, Floats]:
        if not self.size:  # a context may be missing too, so there is nothing that a kernel could read
            return np.empty(0, np.int64), np.empty((step.stage.outputs, 0) if step.stage.outputs > 1 else 0)
        if first:
            is_context = [getattr(source, "role", "") == "context" for source in step.stage.columns]
            columns = [take_rows(c, slice(first, last)) if cut else c for c, cut in zip(columns, is_context, strict=True)]
        slots, bounds = step.slots(self.params), self.lists.bounds[first : last + 1]
        data = [pool, *columns] if step.stage.uses_pool else columns
        sound, order, values = step.kernel(slots, bounds, k, *data)
        if sound or not checked:
            return order, values
        error = bad_input(step.inputs, self.bound, self.lists, self.context)
        if error is None:
            values = step.kernel(slots, bounds, LOCATE_FAULT, *data)[2].reshape(step.stage.outputs, -1)
            spoiled = ~np.isfinite(values[list(step.stage.fallible)]).all(axis=0)
            error = overflow(step.inputs, self.bound, self.lists, int(bounds[0]) + int(spoiled.argmax()))
        raise error
