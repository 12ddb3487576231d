"""Searches for a call that breaks a law, or an `assert` that was not proved."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import hypothesis
import tomli_w

from policylang.check.claims import objection
from policylang.check.graph import Claim
from policylang.execution import Policy
from policylang.testing.call import Call
from policylang.testing.laws import (
    LawBroken,
    check_bounds,
    check_directions,
    check_laws,
    compiled_scores,
    expected_ranking,
)
from policylang.testing.strategies import calls


@dataclass(frozen=True)
class Outcome:
    subject: str
    examples: int
    failure: LawBroken | None  # shrunk


def fuzz(policy: Policy, examples: int = 300, seed: int = 0) -> Iterator[Outcome]:
    """The outcome for the laws, then for each unproved claim."""
    yield _search("the laws", policy, lambda call: check_laws(policy, call), examples, seed)
    for claim in policy.program.claims:
        if objection(claim, policy.program):
            yield _search(f"`{claim.span.brief}`", policy, _claim_check(policy, claim), examples, seed)


def _claim_check(policy: Policy, claim: Claim) -> Callable[[Call], None]:
    if not claim.signal:
        return lambda call: check_bounds(policy, call, claim.bounds)
    claimed = {claim.signal: claim.direction}
    return lambda call: check_directions(policy.program, call, lambda other: compiled_scores(policy, other), claimed)


def _search(subject: str, policy: Policy, check: Callable[[Call], None], examples: int, seed: int) -> Outcome:
    tried = 0

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=examples,
        deadline=None,
        database=None,
        derandomize=False,
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
        phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(calls(policy))
    def attempt(call: Call) -> None:
        nonlocal tried
        tried += 1
        check(call)

    try:
        attempt()
    except LawBroken as failure:
        return Outcome(subject, tried, _with_fewer_rows(failure, check))
    return Outcome(subject, tried, None)


def _with_fewer_rows(failure: LawBroken, check: Callable[[Call], None]) -> LawBroken:
    """Hypothesis sometimes stops shrinking with rows left that play no part."""
    for row in reversed(range(len(failure.calls[0].candidates))):
        rows = failure.calls[0].candidates
        try:
            check(replace(failure.calls[0], candidates=[*rows[:row], *rows[row + 1 :]]))
        except LawBroken as smaller:
            failure = smaller
    return failure


def as_cases(policy: Policy, failure: LawBroken) -> str:
    """The failing calls as cases for the policy's test file. They expect what the reference gives."""
    blocks = []
    for position, call in enumerate(failure.calls):
        step = f" ({('before', 'after')[position]})" if len(failure.calls) > 1 else ""
        expected = expected_ranking(policy, call)
        case: dict[str, Any] = {"name": f"{failure}{step}", "candidates": call.candidates, "k": call.k}
        case |= {key: value for key in ("params", "context", "history") if (value := getattr(call, key))}
        case |= {"order": expected[0], "scores": expected[1]} if expected else {"error": "overflows"}
        blocks.append(
            "[[case]]\n" + "".join(f"{key} = {_toml(value)}\n" for key, value in case.items() if value is not None)
        )
    return "\n".join(blocks)


def _toml(value: Any) -> str:
    """On one line, but for a list of rows. TOML has no null, so an empty cell is nan."""
    if isinstance(value, dict):
        cells = (f"{tomli_w.dumps({key: 0}).removesuffix('0' + chr(10))}{_toml(cell)}" for key, cell in value.items())
        return "{" + ", ".join(cells) + "}"
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "[\n" + "".join(f"    {_toml(row)},\n" for row in value) + "]"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return tomli_w.dumps({"x": math.nan if value is None else value}).removeprefix("x = ").rstrip("\n")
