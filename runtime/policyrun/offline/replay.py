"""Runs logged requests against a policy, and counts what would have been served differently."""

import heapq
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from policylang.errors import InputError
from policylang.execution import Policy
from policyrun.serving.decisions import Decision

_EXAMPLES = 5


class Change(NamedTuple):
    share: float  # of the slots that have another row
    place: str
    logged: list[int]
    replayed: list[int]


@dataclass
class Replay:
    replayed: int = 0
    new_scores: int = 0
    new_order: int = 0
    new_rows: int = 0  # requests in which other rows are served, not just in another order
    new_first: int = 0
    refused: Counter[str] = field(default_factory=Counter)  # by the first message for each signal or param
    largest: list[Change] = field(default_factory=list)


def replay(decisions: Iterable[tuple[str, Decision]], policy: Policy, params: dict[str, float]) -> Replay:
    """`params` go over the logged ones."""
    result = Replay()
    messages: dict[str | None, str] = {}
    for place, decision in decisions:
        try:
            ranking = policy.rank(
                decision.candidates or [{}] * decision.size,
                decision.k,
                params=decision.params | params,
                context=decision.context,
                history=decision.history,
            )
        except InputError as error:
            result.refused[messages.setdefault(error.name, f"{place}: {error}")] += 1
            continue
        old, new = decision.order, ranking.order.tolist()
        result.replayed += 1
        result.new_scores += old != new or not np.allclose(decision.scores, ranking.scores, rtol=1e-5, atol=0)
        if old != new:
            result.new_order += 1
            result.new_rows += set(old) != set(new)
            result.new_first += old[:1] != new[:1]
            share = 1 - sum(a == b for a, b in zip(old, new, strict=False)) / max(len(old), len(new))
            result.largest = heapq.nlargest(
                _EXAMPLES, [*result.largest, Change(share, place, old, new)], key=lambda c: c.share
            )
    return result
