"""`policyc fuzz`."""

import tempfile
from typing import Annotated

import typer

import policylang
from policylang.check import check_file
from policylang.errors import needs_extra
from policyrun.cli.options import Models, PolicyFile, Seed, pairs
from policyrun.cli.terminal import plural, say, working


def fuzz(
    policy_file: PolicyFile,
    examples: Annotated[int, typer.Option(min=1, metavar="N", help="How many calls to try.")] = 300,
    seed: Seed = 0,
    models: Models = None,
) -> None:
    """Test the compiled policy on random calls, and look for a counterexample to each unproved assert.

    Example: policyc fuzz radio.policy --examples 2000 --seed 7
    """
    report = check_file(policy_file, pairs(models, "--model"))
    program = report.program or report.accepted()
    with needs_extra("fuzz"):
        from hypothesis.configuration import set_hypothesis_home_dir

        from policylang.testing import fuzz as fuzzer

    with tempfile.TemporaryDirectory() as scratch, working("fuzzing"):
        set_hypothesis_home_dir(scratch)  # or it would leave a folder in the working directory
        policy = policylang.Policy(program)
        outcomes = list(fuzzer.fuzz(policy, examples, seed))
        set_hypothesis_home_dir(None)
    for position, outcome in enumerate(outcomes):
        if outcome.failure:
            say(f"# FAIL {outcome.subject}: {outcome.failure}")
            print(fuzzer.as_cases(policy, outcome.failure))
        elif position:
            say(f"# {outcome.subject} is not proved, and {plural(outcome.examples, 'call')} gave no counterexample")
        else:
            say(f"# ok: the laws held on {plural(outcome.examples, 'call')} (seed {seed})")
    if any(outcome.failure for outcome in outcomes):
        raise typer.Exit(1)
