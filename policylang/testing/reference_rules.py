"""The rules in plain Python: each slot narrows a list of rows, and nothing is remembered but the sequence."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from policylang.check.graph import Program, Rule
from policylang.testing.reference import Values


@dataclass(frozen=True)
class _Rule:
    rule: Rule
    op: str
    column: list[Any]
    past: list[Any]
    n: int
    option: Any  # `within`, `first` or `at`


class Rules:
    def __init__(self, program: Program, values: Values, past: Values, size: int, k: int) -> None:
        self.size, self.k = size, k
        self.rules = []
        for rule in program.rules:
            node = program.nodes[rule.node]
            n = program.nodes[node.args[1]].value if len(node.args) > 1 else 0
            option = next((program.nodes[index].value for index in node.keywords.values()), None)
            self.rules.append(_Rule(rule, node.op, values[node.args[0]], past.get(node.args[0], []), n, option))

    def allowed(self, sequence: Sequence[int]) -> tuple[list[int], list[Rule]]:
        """The rows that may take the next slot, and the `prefer`s that gave way; or none, and the `require`s why."""
        slot = len(sequence) + 1
        left = [row for row in range(self.size) if row not in sequence]
        required = [rule for rule in self.rules if rule.rule.required]
        pins = [rule for rule in required if rule.op == "pin" and slot in rule.option]
        bars = [rule for rule in required if rule not in pins]
        rows = [row for row in left if all(self._keeps(rule, sequence, row) for rule in bars)]
        if not rows:
            return [], [rule.rule for rule in bars if not all(self._keeps(rule, sequence, row) for row in left)]

        acting = self._acting_quotas(sequence)
        by_deadline = iter(sorted(acting, key=self._deadline))
        preferred = [
            rule for rule in self.rules if not rule.rule.required and (rule.op != "at_least" or rule in acting)
        ]
        gave_way, paid = [], False
        for rule in pins + [next(by_deadline) if rule in acting else rule for rule in preferred]:
            narrowed = [row for row in rows if self._keeps(rule, sequence, row)]
            waits = rule in acting and paid and self._owed(rule, sequence) <= self._deadline(rule) - slot
            if narrowed:
                rows, paid = narrowed, paid or rule in acting
            elif not waits and not (rule.op == "pin" and slot in rule.option):
                gave_way.append(rule.rule)
        return rows, gave_way

    def _keeps(self, rule: _Rule, sequence: Sequence[int], row: int) -> bool:
        if rule.op in ("only", "at_least"):
            return bool(rule.column[row])
        if rule.op == "pin":
            return bool(rule.column[row]) == (len(sequence) + 1 in rule.option)
        before = [*rule.past, *(rule.column[placed] for placed in sequence)]
        before = before[max(0, len(before) - rule.option + 1) :] if rule.option else before
        return all(sum(group in _groups(other) for other in before) < rule.n for group in _groups(rule.column[row]))

    def _deadline(self, rule: _Rule) -> int:
        return min(rule.option or self.k, self.k)

    def _owed(self, rule: _Rule, sequence: Sequence[int]) -> int:
        return max(0, rule.n - sum(bool(rule.column[row]) for row in sequence))

    def _acting_quotas(self, sequence: Sequence[int]) -> list[_Rule]:
        quotas = [rule for rule in self.rules if rule.op == "at_least" and self._deadline(rule) > len(sequence)]
        full = [
            deadline
            for deadline in map(self._deadline, quotas)
            if sum(self._owed(q, sequence) for q in quotas if self._deadline(q) <= deadline) >= deadline - len(sequence)
        ]
        return [rule for rule in quotas if self._owed(rule, sequence) and self._deadline(rule) <= max(full, default=0)]


def _groups(value: Any) -> Any:
    """A set's members, a category, or the one group of flagged rows."""
    return value if isinstance(value, frozenset | tuple) else [value] if value else []
