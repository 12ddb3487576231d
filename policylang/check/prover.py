"""Proves the range of every node, and that each operator is given only what it is defined on."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

from policylang.check.graph import INPUT, INVALID, ITEMS, LITERAL, MODEL, USE, Node, named
from policylang.diagnostics import Diagnostic
from policylang.operators import OPERATORS
from policylang.operators.ranges import ANY, EMPTY, FALSE, TRUE, UNIT, Range
from policylang.operators.record import NUMERIC, Kind, Operator, Parameter, Role

Guard = tuple[tuple[int, bool], ...]  # the conditions that lead to a node, outermost first, each with its truth
Facts = dict[int, Range]  # by value number


def operand_ranges(nodes: Sequence[Node], ranges: Sequence[Range], node: Node) -> tuple[list[Any], dict[str, Any]]:
    """The arguments for a record's rules. A list or a table is given as the ranges of its items."""

    def of(index: int) -> Any:
        return [ranges[item] for item in nodes[index].args] if nodes[index].op == ITEMS else ranges[index]

    return [of(arg) for arg in node.args], {name: of(index) for name, index in node.keywords.items()}


def prove_ranges(nodes: Sequence[Node], roots: Sequence[int], diagnostics: list[Diagnostic]) -> list[Range]:
    """A node's range holds wherever its guards do. It is empty for a node that never counts."""
    return _Prover(nodes, diagnostics).run(roots)


def find_guards(nodes: Sequence[Node], roots: Sequence[int]) -> dict[int, Guard]:
    """A `let` is proved once, on its own; and a list operator reads every row, whichever branch each takes."""
    guards: dict[int, Guard] = dict.fromkeys(roots, ())
    for index in reversed(range(len(nodes))):
        node, record = nodes[index], OPERATORS.get(nodes[index].op)
        if index not in guards:
            continue
        outer = () if node.op in (USE, MODEL) or (record and record.role is Role.LIST) else guards[index]
        guards.update(dict.fromkeys(node.operands, outer))
        for position, arg in enumerate(node.args):
            if record and (truth := record.input_at(position).guard) is not None:
                guards[arg] = (*outer, (node.args[0], truth))
    return guards


class _Prover:
    def __init__(self, nodes: Sequence[Node], diagnostics: list[Diagnostic]) -> None:
        self.nodes, self.diagnostics = nodes, diagnostics
        self.ranges = [_leaf_range(node) for node in nodes]
        self.numbers = _value_numbers(nodes)
        self.facts: dict[Guard, Facts | None] = {(): {}}
        self.failed: set[int] = set()  # these, and all that reads them, get no range and no second error

    def run(self, roots: Sequence[int]) -> list[Range]:
        for index, guard in sorted(find_guards(self.nodes, roots).items()):
            node, facts = self.nodes[index], self._facts(guard)
            if facts is None:
                self.ranges[index] = EMPTY
            elif node.op == INVALID or self.failed.intersection(node.operands):
                self._admits_operands(node)
                self.failed.add(index)
            elif node.op not in (LITERAL, INPUT, MODEL):
                bounds = self._range(node)
                if bounds is None:
                    self.failed.add(index)
                else:
                    self.ranges[index] = self._narrowed(index, bounds, facts)
        return self.ranges

    def _facts(self, guard: Guard) -> Facts | None:
        """What the guards say of other values; None if they cannot all hold."""
        if guard not in self.facts:
            outer = self._facts(guard[:-1])
            self.facts[guard] = None if outer is None else self._assume(dict(outer), *guard[-1])
        return self.facts[guard]

    def _assume(self, facts: Facts, condition: int, truth: bool) -> Facts | None:
        pending = [(condition, TRUE if truth else FALSE)]
        followed = set()
        while pending:
            index, fact = pending.pop()
            known = facts[self.numbers[index]] = self._narrowed(index, self.ranges[index] & fact, facts)
            if known.empty:
                return None
            if not known.point or index in followed:
                continue
            followed.add(index)
            node, record = self.nodes[index], OPERATORS.get(self.nodes[index].op)
            if node.op == USE:
                pending.append((node.args[0], known))
            elif record and record.implies:
                inputs = [self._narrowed(arg, self.ranges[arg], facts) for arg in node.args]
                pending += reversed(list(zip(node.args, record.implies(known.lo == 1, *inputs), strict=False)))
        return facts

    def _narrowed(self, index: int, bounds: Range, facts: Facts) -> Range:
        fact = facts.get(self.numbers[index])
        if fact is not None:
            bounds &= fact
        source = index
        while bounds.absent and facts:  # a list operator is absent just where its input is
            node = self.nodes[named(self.nodes, source)]
            if node.op not in OPERATORS or OPERATORS[node.op].role is not Role.LIST:
                break
            source = node.args[0]
            bounds = replace(bounds, absent=facts.get(self.numbers[source], bounds).absent)
        if self.nodes[index].kind is Kind.FLAG and not bounds.empty:
            return Range(float(math.ceil(bounds.lo)), float(math.floor(bounds.hi)), absent=bounds.absent)
        return bounds

    def _range(self, node: Node) -> Range | None:
        """None where a proof fails."""
        if node.op == USE:
            return self.ranges[node.args[0]]
        if not self._admits_operands(node):
            return None
        record = OPERATORS.get(node.op)
        unguarded = [arg for i, arg in enumerate(node.operands) if not record or record.input_at(i).guard is None]
        if any(self.ranges[arg].empty for arg in unguarded):
            return EMPTY
        if record is None:
            return ANY
        inputs, keywords = operand_ranges(self.nodes, self.ranges, node)
        if record.concern and (concern := record.concern(*inputs, **keywords)):
            self._report(concern.title, node.args[concern.position], concern.hint, concern.is_error)
            if concern.is_error:
                return None
        if record.bounds_of_twins and self.numbers[node.args[0]] == self.numbers[node.args[1]]:
            return record.bounds_of_twins(inputs[0])
        return record.bounds(*inputs, **keywords)

    def _admits_operands(self, node: Node) -> bool:
        record = OPERATORS.get(node.op)
        if record is None:
            return True
        operands = [(arg, record.input_at(position)) for position, arg in enumerate(node.args)]
        operands += [(index, record.keyword(name)) for name, index in node.keywords.items()]
        verdicts = [self._admits(record, *operand) for operand in operands if not self.ranges[operand[0]].empty]
        return all(verdicts)

    def _admits(self, record: Operator, index: int, parameter: Parameter) -> bool:
        node, bounds = self.nodes[index], self.ranges[index]
        if node.op == ITEMS:
            items = [self._admits(record, item, parameter) for item in node.args]
            return all(items) and (node.kind is not Kind.WEIGHTS or self._has_weight(node))
        if bounds.absent and not parameter.may_be_absent:
            hint = "write `if(present({}), ..., 0)`" if node.kind is Kind.VECTOR else "write `coalesce({}, ...)`"
            title = f"`{node.span.brief}` may be absent"
            self.diagnostics.append(Diagnostic(title, node.span, "optional", hint.format(node.span.brief)))
            return False
        if node.kind in NUMERIC and not bounds.inside(parameter.within):
            domain = _describe(parameter.within)
            title = f"`{parameter.name if parameter in record.keywords else record.name}` needs a value {domain}"
            hint = f"write a value {domain}" if bounds.point else f"declare a range that keeps `{{}}` {domain}"
            self._report("division by zero is possible" if record.name == "/" else title, index, parameter.mend or hint)
            return False
        return True

    def _has_weight(self, weights: Node) -> bool:
        """Weights are divided by their sum. Intervals alone would not see that w and 1 - w are never both 0."""
        numbers = {self.numbers[item] for item in weights.args}
        for item in weights.args:
            node = self.nodes[named(self.nodes, item)]
            is_complement = (
                node.op == "-" and self.numbers[node.args[1]] in numbers and self.ranges[node.args[0]].lo > 0
            )
            if 0 not in self.ranges[item] or is_complement:
                return True
        hint = "they are divided by their sum: keep one above 0"
        self.diagnostics.append(Diagnostic("the weights may all be 0", weights.span, hint=hint))
        return False

    def _report(self, title: str, index: int, hint: str, is_error: bool = True) -> None:
        span, bounds = self.nodes[index].span, self.ranges[index]
        label = f"is {bounds.lo:g}" if bounds.point else f"lies in {bounds}"
        hint = hint.replace("{}", span.brief)
        self.diagnostics.append(Diagnostic(title, span, label, hint, "error" if is_error else "warning"))


def _describe(domain: Range) -> str:
    if domain.nonzero or domain.bounded:
        return "other than 0" if domain.nonzero else f"in {domain}"
    return f"of at least {domain.lo:g}" if domain.lo.is_integer() else f"above {round(domain.lo)}"


def _leaf_range(node: Node) -> Range:
    if node.op == INPUT:
        return replace(node.value.bounds, absent=node.value.optional)
    if node.op == LITERAL:
        return Range.around([float(node.value)]) if node.kind in (*NUMERIC, Kind.COUNT) else ANY
    return UNIT if node.op == MODEL else EMPTY


def _value_numbers(nodes: Sequence[Node]) -> list[int]:
    """One number for nodes that compute the same value, so that what is known of one is known of all."""
    numbers: list[int] = []
    known: dict[Hashable, int] = {}
    for index, node in enumerate(nodes):
        if node.op == USE:
            numbers.append(numbers[node.args[0]])
        elif node.op in (INPUT, MODEL, INVALID):
            numbers.append(index)
        else:
            key = (node.op, node.kind, node.value, tuple(node.keywords), *(numbers[arg] for arg in node.operands))
            numbers.append(known.setdefault(key, index))
    return numbers
