"""What ranking one list gives."""

from dataclasses import dataclass
from typing import NamedTuple

from policylang.kernels.jit import Floats, Ints


class Unmet(NamedTuple):
    """A `prefer` that gave way, or a `require` that cut the ranking short, and the first such slot, from 1."""

    rule: str
    slot: int


@dataclass(slots=True, eq=False)
class Ranking:
    order: Ints  # row positions, best first
    scores: Floats  # of those rows
    unmet: list[Unmet]
