"""Runs a policy's steps over the lists of one table. One list is a batch of one."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from policylang.check.graph import Model
from policylang.compiler.source import EVERY_ROW, LOCATE_FAULT, NO_ORDER
from policylang.errors import InputError
from policylang.execution.binding import Bound, bind_context, bind_signals, take_rows
from policylang.execution.categories import Vocabulary
from policylang.execution.engine import Engine, Step
from policylang.execution.faults import bad_input, overflow
from policylang.execution.features import network_inputs
from policylang.execution.lists import CHUNK_ROWS, Lists, chunk_cuts, in_parallel, one_list
from policylang.execution.numbers import NO_VECTORS, as_matrix, as_vectors
from policylang.execution.tables import Table
from policylang.kernels.jit import Floats, Ints, Vectors


class Ranked(NamedTuple):
    places: Ints  # of every list's ranking, one after another
    scores: Floats
    report: Ints  # for each list: its ranking's length, then each rule's first unmet slot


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
        if not self.size and (error := bad_input(step.contexts, self.bound, lists, context)):  # no kernel will run
            raise error
        self.served, self._served_values, self._served_vectors = 0, np.empty(0), NO_VECTORS
        self._predictions: dict[str, Floats] = {}

    def remember(self, history: Table) -> None:
        """Takes in the rows that were served before this batch's one list."""
        plan = self.engine.plan
        if not (history.size or len(history.names)) or not self.engine.program.remembered:
            return
        step = self.engine.step(plan.history)
        if not self.size and step.contexts:  # an empty list need not bring them
            return
        try:
            past = Batch(self.engine, step, history, one_list(history.size), self.params, self.context, self)
            self._served_values = past.values(step)
        except InputError as error:
            raise error if error.part else error.at(error.row, "history") from None
        self.served, self._served_vectors = history.size, past.bound[plan.vector] if plan.vector else NO_VECTORS

    def values(self, step: Step, checked: bool = True) -> Floats:
        """A step's outputs for every place, an output a row."""
        columns, pool = self._columns(step), self.vocabulary.pool
        parts = self._by_chunks(lambda first, last: self._every_row(step, columns, pool, first, last, checked))
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)

    def rank(self, k: int) -> Ranked:
        engine, step, bounds = self.engine, self.engine.main, self.lists.bounds
        columns, pool = self._columns(step), self.vocabulary.pool
        report = np.zeros((len(bounds) - 1, 1 + len(engine.plan.rules)), np.int64)
        lengths: Any
        starts: Any
        if len(bounds) == 2:
            lengths, starts = min(k, self.size), [0, min(k, self.size)]
        else:
            lengths = np.minimum(np.diff(bounds), k)
            starts = np.concatenate([[0], lengths.cumsum()])
        places, scores = np.empty(starts[-1], np.int64), np.empty(starts[-1])

        def rank_chunk(first: int, last: int) -> slice:
            start, stop = starts[first], starts[last]
            results = places[start:stop], scores[start:stop]
            if engine.sequencer is None:
                self._run(step, columns, pool, first, last, k, *results)
                return slice(start, stop)
            values = self._every_row(step, columns, pool, first, last)
            return slice(start, start + self._sequence(values, pool, first, last, k, *results, report[first:last]))

        filled = self._by_chunks(rank_chunk)
        if engine.sequencer is None:
            report[:, 0] = lengths
        elif sum(part.stop - part.start for part in filled) < len(places):  # a `require` cut a ranking short
            places, scores = (np.concatenate([column[part] for part in filled]) for column in (places, scores))
        return Ranked(places - self.served if self.served else places, scores, report)

    def with_history(self, values: Floats) -> Floats:
        return np.concatenate([self._served_values, values], axis=1) if self.served else values

    def _sequence(self, values: Floats, pool: Ints, first: int, last: int, k: int, *results: Any) -> int:
        plan, served, bounds = self.engine.plan, self.served, self.lists.bounds[first : last + 1]
        settings = plan.settings if plan.sequencer == "beam" else (*plan.settings, self._vectors())
        rules = served, plan.table, pool, self.vocabulary.limit
        done = self.engine.sequencer(
            self.with_history(values), bounds + served if served else bounds, k, *results, *rules, *settings
        )
        if done < 0:
            raise overflow(self.engine.main.inputs, self.bound, self.lists, int(bounds[0] + np.abs(values[0]).argmax()))
        return done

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
            step, predictor, bounds = self.engine.features[model], self.engine.predictors[model], self.lists.bounds
            values = self.values(step)
            vectors = {
                item.name: as_matrix(self.bound[item.name]).repeat(
                    1 if item.role == "signal" else np.diff(bounds), axis=0
                )
                for item in step.inputs
                if item.size and self.size
            }
            inputs = network_inputs(predictor.config, values, vectors, self.vocabulary) if self.size else ()
            self._predictions[model] = predictor(inputs, bounds, in_parallel) if self.size else np.empty(0)
        return self._predictions[model]

    def _every_row(
        self, step: Step, columns: list[Any], pool: Ints, first: int, last: int, checked: bool = True
    ) -> Floats:
        values = np.empty((step.stage.outputs, self.lists.bounds[last] - self.lists.bounds[first]))
        self._run(step, columns, pool, first, last, EVERY_ROW, NO_ORDER, values.ravel(), checked)
        return values

    def _run(
        self,
        step: Step,
        columns: list[Any],
        pool: Ints,
        first: int,
        last: int,
        k: int,
        order: Ints,
        values: Floats,
        checked: bool = True,
    ) -> None:
        if not self.size:  # a context may be missing too, so there is nothing that a kernel could read
            return
        if first:
            is_context = [getattr(source, "role", "") == "context" for source in step.stage.columns]
            columns = [
                take_rows(c, slice(first, last)) if cut else c for c, cut in zip(columns, is_context, strict=True)
            ]
        slots, bounds = step.slots(self.params), self.lists.bounds[first : last + 1]
        data = [pool, *columns] if step.stage.uses_pool else columns
        if step.kernel(slots, bounds, k, order, values, *data) or not checked:
            return
        error = bad_input(step.inputs, self.bound, self.lists, self.context)
        if error is None:
            outputs = np.empty((step.stage.outputs, bounds[-1] - bounds[0]))
            step.kernel(slots, bounds, LOCATE_FAULT, NO_ORDER, outputs.ravel(), *data)
            spoiled = ~np.isfinite(outputs[list(step.stage.fallible)]).all(axis=0)
            error = overflow(step.inputs, self.bound, self.lists, int(bounds[0] + spoiled.argmax()))
        raise error
