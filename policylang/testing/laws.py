"""What must hold of every policy on every call."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from policylang.check.graph import INPUT, LITERAL, MODEL, USE, Node, Program, reachable
from policylang.check.prover import find_guards
from policylang.compiler.lower import lower
from policylang.errors import InputError
from policylang.execution import Policy, Ranking
from policylang.operators import OPERATORS
from policylang.operators.ranges import DOWN, UP, Direction, Range
from policylang.operators.record import NUMERIC, Kind, Role
from policylang.testing.call import Call, Row
from policylang.testing.reference import Column, Values, evaluate, overflowed
from policylang.testing.reference_order import Sequencer


class LawBroken(AssertionError):
    """`calls` show it: one, or two that differ in one cell."""

    def __init__(self, message: str, *calls: Call) -> None:
        super().__init__(message)
        self.calls = calls


def check_laws(policy: Policy, call: Call) -> None:
    """Raises LawBroken unless the kernels agree with the reference, and all that was proved or required holds."""
    program, plan = policy.program, lower(policy.program)
    values = _observe(policy, call, call.candidates, plan.outputs, compare=True)
    past = _observe(policy, call, call.history if call.candidates else (), plan.history, compare=True)
    check_ranges(program, values, call)
    spoiled = any(overflowed(values[i] + past.get(i, [])) for i in plan.outputs if i is not None)
    sequencer = reference_sequencer(program, call, values, past)
    try:
        ranking = call.rank(policy)
    except InputError as error:
        if "overflows" in error.problem and (spoiled or _near_overflow(program, values)):
            return
        raise LawBroken(f"a valid input was refused: {error}", call) from None
    if spoiled:
        raise LawBroken("a value overflowed, and there was no error", call)
    _check_order(sequencer, ranking, call)
    check_directions(program, call, lambda other: compiled_scores(policy, other), program.directions)


def expected_ranking(policy: Policy, call: Call) -> tuple[list[int], list[float]] | None:
    """The reference's order and scores, or None if it overflows. Only a model's values come from the kernels."""
    program, plan = policy.program, lower(policy.program)
    values = _observe(policy, call, call.candidates, plan.outputs, compare=False)
    past = _observe(policy, call, call.history, plan.history, compare=False)
    if any(overflowed(values[index]) for index in plan.outputs if index is not None):
        return None
    try:
        order = reference_sequencer(program, call, values, past).order()
    except OverflowError:
        return None
    return order, [values[program.score][row] for row in order]


def reference_sequencer(program: Program, call: Call, values: Values, past: Values) -> Sequencer:
    counts = [index for index in program.nodes[program.sequencer].operands if program.nodes[index].kind is Kind.COUNT]
    return Sequencer(program, values | evaluate(program, call, call.candidates, counts), past, call.k)


def _observe(policy: Policy, call: Call, rows: Sequence[Row], outputs: Sequence[int | None], compare: bool) -> Values:
    """Goes on from the kernel's value of each node, so that a last digit cannot grow into a different branch."""
    program, roots = policy.program, [index for index in outputs if index is not None]
    nodes = program.nodes
    watched = [i for i in reachable(nodes, roots) if nodes[i].kind in NUMERIC and nodes[i].op not in (LITERAL, USE)]
    watched = watched if compare else [index for index in watched if nodes[index].op == MODEL]
    seen = policy.trace(rows, watched, params=call.params, context=call.context) if rows and watched else {}
    counts = _counting(program)

    def revise(index: int, values: Values) -> Column:
        if index not in seen:
            return values[index]
        column = []
        for row, (wanted, got) in enumerate(zip(values[index], seen[index], strict=True)):
            if (
                nodes[index].op != MODEL
                and counts(index, row, values)
                and not _agree(nodes[index], values, row, wanted, got)
            ):
                text = nodes[index].span.brief
                raise LawBroken(f"`{text}` is {got!r} in row {row}, and the reference gives {wanted!r}", call)
            column.append(None if wanted is None else got)
        return column

    return evaluate(program, call, rows, roots, revise)


def _agree(node: Node, values: Values, row: int, wanted: float | None, got: float) -> bool:
    if wanted is None or overflowed(wanted):
        return not math.isfinite(got)
    if node.op == INPUT or node.kind is Kind.FLAG:
        return wanted == got
    inputs = [values[arg][row] for arg in node.args]
    if OPERATORS[node.op].role is Role.LIST or node.op == "cosine":
        scale = 1.0
    elif node.op == "dot":
        scale = sum(abs(a * b) for a, b in zip(*inputs, strict=True))
    else:
        scale = max(map(abs, inputs)) if node.op in ("owa", "wsum") else 0.0
    return math.isclose(wanted, got, rel_tol=1e-11, abs_tol=1e-11 * scale + 1e-320)


def _counting(program: Program) -> Callable[[int, int, Values], bool]:
    """Whether a node counts in a row: whether the row takes its branch."""
    guards = find_guards(program.nodes, program.roots)

    def counts(index: int, row: int, values: Values) -> bool:
        nodes = program.nodes  # a literal condition may come after its branches
        return all((values[c][row] if c in values else nodes[c].value) == truth for c, truth in guards[index])

    return counts


def check_ranges(program: Program, values: Values, call: Call) -> None:
    counts = _counting(program)
    for index, column in values.items():
        node, bounds = program.nodes[index], program.ranges[index]
        for row, value in enumerate(column if node.kind in NUMERIC else ()):
            holds = bounds.absent if value is None else overflowed(value) or value in bounds
            if not holds and counts(index, row, values):
                raise LawBroken(f"`{node.span.brief}` is {value!r} in row {row}, outside its proved {bounds}", call)


def check_bounds(policy: Policy, call: Call, bounds: Range) -> None:
    for row, score in enumerate(compiled_scores(policy, call) or ()):
        if score not in bounds:
            raise LawBroken(f"row {row} scores {score!r}, outside {bounds}", call)


def check_directions(
    program: Program, call: Call, score: Callable[[Call], Sequence[float] | None], directions: Mapping[str, Direction]
) -> None:
    """Moves each signal of the first candidate to the other candidates' values, and to the ends of its range."""
    before = score(call) if call.candidates else None
    for name, direction in directions.items() if before else ():
        item = program.declared.get(name)
        if item is None or direction is Direction.UNKNOWN:
            continue
        cells = [item.default if row.get(name) is None else row[name] for row in call.candidates]
        ends = [end for end in (item.bounds.lo, item.bounds.hi) if abs(end) < 1e100]
        for value in sorted({*ends, *cells[1:4]} - {None, cells[0]}) if cells[0] is not None else ():
            moved = replace(call, candidates=[{**call.candidates[0], name: value}, *call.candidates[1:]])
            if before and (after := score(moved)):
                (x0, y0, low), (x1, y1, high) = sorted([(cells[0], before[0], call), (value, after[0], moved)])
                if not math.isclose(y0, y1, rel_tol=1e-9, abs_tol=1e-9) and not (UP if y1 > y0 else DOWN) & direction:
                    message = f"raising `{name}` in row 0 from {x0!r} to {x1!r} takes its score from {y0!r} to {y1!r}"
                    raise LawBroken(message, low, high)


def compiled_scores(policy: Policy, call: Call) -> list[float] | None:
    try:
        return policy.score(call.candidates, params=call.params, context=call.context).tolist()
    except InputError as error:
        if "overflows" not in error.problem:
            raise
        return None


def _near_overflow(program: Program, values: Values) -> bool:
    """A beam adds up its scores, and a keyword is computed even in a branch that is not taken."""
    keywords = [values.get(index, []) for node in program.nodes for index in node.keywords.values()]
    sequencer = program.nodes[program.sequencer]
    terms = values[program.score] + values[sequencer.keywords["weight"]] if sequencer.op == "beam" else []
    return overflowed(keywords) or any(abs(term) > 1e300 for term in terms)


def _check_order(reference: Sequencer, ranking: Ranking, call: Call) -> None:
    order: list[Any] = ranking.order.tolist()
    if len(set(order)) < len(order) or not set(order) <= set(range(len(call.candidates))):
        raise LawBroken(f"the order {order} repeats a row, or names one that is not there", call)
    if not np.allclose(ranking.scores, [reference.scores[row] for row in order], rtol=1e-11, atol=0):
        raise LawBroken(f"the ranking's scores {ranking.scores.tolist()} are not those of its rows", call)
    for slot, row in enumerate(order):
        allowed, _ = reference.rules.allowed(order[:slot])
        if row not in allowed:
            raise LawBroken(f"row {row} took slot {slot + 1}, where the rules allow only {allowed}", call)
        loss = max(reference.scores[other] for other in allowed) - reference.scores[row]
        if loss > reference.settings.get("eps", math.inf) + 1e-12:
            raise LawBroken(f"slot {slot + 1} gives up {loss!r}, which is more than eps", call)
    try:
        wanted = reference.order(follow=order)
    except OverflowError:  # of an extension that the kernel had no need to add up
        return
    if order != wanted:
        raise LawBroken(f"the order is {order}, and the reference gives {wanted}", call)
    if ranking.unmet != reference.unmet(order):
        raise LawBroken(f"it reports {ranking.unmet}, and the reference {reference.unmet(order)}", call)
