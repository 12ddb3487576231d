"""The compiler and the prover against the plain reference, on policies that nobody wrote."""

import itertools
import time
from dataclasses import replace
from random import Random

import pytest
from random_policies import random_call, random_policy

import policylang
from policylang.check import check_text
from policylang.check.graph import reachable
from policylang.diagnostics import Source
from policylang.operators import OPERATORS
from policylang.operators.ranges import UP, Range
from policylang.syntax.formatter import format_source
from policylang.syntax.parser import parse
from policylang.testing import LawBroken, check_laws
from policylang.testing.fuzz import as_cases, fuzz
from policylang.testing.laws import check_directions, check_ranges
from policylang.testing.reference import evaluate, overflowed

COMPILED_SEEDS = range(14)


def check_compiled(seed):
    random = Random(seed)
    text = random_policy(random, lets=6)
    print(f"seed {seed}\n{text}")
    policy = policylang.compile(text)
    for _ in range(60):
        check_laws(policy, random_call(random, policy.program))


def check_proofs(seed):
    """Nothing is compiled, so this covers many more policies."""
    random = Random(seed)
    text = random_policy(random, lets=2, rules=False)
    print(f"seed {seed}\n{text}")
    program = check_text(text).accepted()

    def scores(call):
        column = evaluate(program, call, call.candidates, [program.score])[program.score]
        return None if overflowed(column) else column

    for _ in range(12):
        call = random_call(random, program, longest=5)
        check_ranges(program, evaluate(program, call, call.candidates, [program.score]), call)
        check_directions(program, call, scores, program.directions)
    formatted = format_source(Source("", text))
    assert parse(Source("", formatted)) == parse(Source("", text))
    assert format_source(Source("", formatted)) == formatted
    return program


@pytest.mark.parametrize("seed", COMPILED_SEEDS)
def test_compiled_policies_obey_the_laws(seed):
    check_compiled(seed)


def test_proofs_hold_over_every_score_operator():
    met = set()
    for seed in range(250):
        program = check_proofs(seed)
        met |= {program.nodes[index].op for index in reachable(program.nodes, [program.score])}
    assert met >= {name for name, record in OPERATORS.items() if record.reference}


def test_long_run(request, capsys):
    seconds = request.config.getoption("--fuzz-seconds")
    if not seconds:
        pytest.skip("runs with --fuzz-seconds")
    start = time.time()
    for count, seed in enumerate(itertools.count(int(start) * 1000, 40), 1):
        for offset in range(40):
            capsys.readouterr()
            (check_proofs if offset else check_compiled)(seed + offset)
        if time.time() > start + seconds:
            with capsys.disabled():
                return print(f"\n{count} policies compiled, and the proofs of {39 * count} more")


def test_a_wrong_kernel_is_caught_and_shrunk(monkeypatch):
    monkeypatch.setitem(OPERATORS, "abs", replace(OPERATORS["abs"], code="greater({0}, 0.0)"))
    policy = policylang.compile("abs(sim) + popularity")
    (outcome,) = fuzz(policy)
    assert "`abs(sim)` is 0.0 in row 0, and the reference gives" in str(outcome.failure)
    assert len(outcome.failure.calls[0].candidates) == 1
    assert "[[case]]" in as_cases(policy, outcome.failure)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [({"bounds": lambda x: Range(0, 0.5)}, "outside its proved"), ({"slopes": lambda x: (UP,)}, "raising `sim`")],
)
def test_a_wrong_proof_is_caught(monkeypatch, wrong, message):
    monkeypatch.setitem(OPERATORS, "abs", replace(OPERATORS["abs"], **wrong))
    (outcome,) = fuzz(policylang.compile("abs(sim)"))
    assert isinstance(outcome.failure, LawBroken)
    assert message in str(outcome.failure)
