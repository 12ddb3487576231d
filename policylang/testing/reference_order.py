"""The sequencers in plain Python, straight from their definitions."""

import math
import statistics
from collections.abc import Sequence
from typing import Any

import numpy as np

from policylang.check.graph import Program, Rule
from policylang.execution import Unmet
from policylang.operators.members import cosine
from policylang.testing.reference import Values
from policylang.testing.reference_rules import Rules

_ROUNDING = 1e-9


class Sequencer:
    def __init__(self, program: Program, values: Values, past: Values, k: int | None) -> None:
        self.node, self.values, self.past = program.nodes[program.sequencer], values, past
        self.scores: list[float] = values[program.score]
        self.k = len(self.scores) if k is None else min(k, len(self.scores))
        self.rules = Rules(program, values, past, len(self.scores), self.k)
        self.settings = {name: values[index][0] for name, index in self.node.keywords.items() if self.scores}

    def order(self, follow: Sequence[int] = ()) -> list[int]:
        """Where only rounding parts two gains, it takes the side of `follow`."""
        return self._beam() if self.node.op == "beam" else self._greedy(follow)

    def unmet(self, order: Sequence[int]) -> list[Unmet]:
        first: dict[Rule, int] = {}
        for length in range(min(len(order) + 1, self.k)):
            for rule in self.rules.allowed(order[:length])[1]:
                first.setdefault(rule, length + 1)
        return [Unmet(rule.text, first[rule]) for rule in sorted(first, key=lambda rule: rule.node)]

    def _placed(self, index: int, sequence: Sequence[int]) -> list[Any]:
        return [*self.past.get(index, []), *(self.values[index][row] for row in sequence)]

    def _greedy(self, follow: Sequence[int]) -> list[int]:
        sequence: list[int] = []
        while len(sequence) < self.k and (rows := self.rules.allowed(sequence)[0]):
            gains = {row: self._gain(sequence, row) for row in rows}
            best = max(rows, key=lambda row: (gains[row][1], self.scores[row], -row))
            rival = follow[len(sequence)] if len(sequence) < len(follow) else best
            if rival in gains and gains[rival][2] > gains[best][0] and not self._twins(rival, best):
                best = rival
            sequence.append(best)
        return sequence

    def _twins(self, a: int, b: int) -> bool:
        return all(self.values[arg][a] == self.values[arg][b] for arg in self.node.args)

    def _gain(self, sequence: Sequence[int], row: int) -> tuple[float, float, float]:
        """The gain, between the least and the most that rounding could make of it."""
        score, diversity = self.scores[row], self.settings.get("diversity", 0)
        if self.node.op == "sort" or (self.node.op != "spread" and diversity == 0):
            return score, score, score
        own, placed = self.values[self.node.args[1]][row], self._placed(self.node.args[1], sequence)
        if self.node.op == "spread":
            floor, count = self.settings["floor"], 0 if own is None else placed.count(own)
            gain = score * min(floor + (1 - floor) * self.settings["factor"] ** count, 1) if count else score
            return gain, gain, gain
        if self.node.op == "mmr":
            gain = (1 - diversity) * score - diversity * max([0, *(cosine(own, other) for other in placed)])
            slack = _ROUNDING * (1 + abs(gain)) if placed else 0
            return gain - slack, gain, gain + slack
        scale = max(1, *map(abs, self.scores))
        scaled = [other / scale for other in self.scores]
        z = (scaled[row] - statistics.mean(scaled)) / (statistics.pstdev(scaled) + 2**-23 / scale)
        residual = _residual(own, placed)
        low, gain, high = (
            2 * (1 - diversity) * z + math.log(share) + side * 1e-6 if share > 1e-10 else -math.inf
            for side in (-1, 0, 1)
            for share in [residual + side * 1e-11]
        )
        return low, gain, high

    def _beam(self) -> list[int]:
        objectives = self.node.keywords["objectives"]
        kept: list[tuple[int, float, list[int]]] = [(0, 0.0, [])]
        for n in range(1, self.k + 1):
            extensions = []
            for parent, (lapses, total, sequence) in enumerate(kept):
                rows, gave_way = self.rules.allowed(sequence)
                for row in rows:
                    if max(self.scores[other] for other in rows) - self.scores[row] > self.settings["eps"] + 1e-12:
                        continue
                    gain = 0.0
                    for j, value in enumerate(self.values[objectives][row]):
                        count = sum(other[j] > 0 for other in self._placed(objectives, sequence))
                        gain += math.sqrt(count + 1) - math.sqrt(count) if value > 0 else 0.0
                    extended = total + (self.scores[row] + self.settings["weight"] * gain) / math.log2(n + 1)
                    if not math.isfinite(extended):
                        raise OverflowError
                    extensions.append((lapses + len(gave_way), -extended, parent, -self.scores[row], row))
            if not extensions:
                break
            best = sorted(extensions)[: self.settings["width"]]
            kept = [(lapses, -minus, [*kept[parent][2], row]) for lapses, minus, parent, _, row in best]
        return kept[0][2]


def _residual(vector: Sequence[float], placed: Sequence[Sequence[float]]) -> float:
    """The squared share of a vector's direction that the placed ones do not span."""

    def unit(v: Sequence[float]) -> Any:
        return np.array(v) / math.hypot(*v) if math.hypot(*v) >= 1e-150 else np.zeros(len(v))

    basis: list[Any] = []
    for other in map(unit, placed):
        rest = other - sum((axis * (axis @ other) for axis in basis), np.zeros(len(other)))
        basis += [rest / math.sqrt(rest @ rest)] if rest @ rest > 1e-10 else []
    return 1.0 - sum(float(axis @ unit(vector)) ** 2 for axis in basis)
