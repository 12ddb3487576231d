"""`policyc test`."""

import re
import sys
from pathlib import Path

import typer

import policylang
from policylang.errors import PolicyError
from policyrun.cli.options import Models, PolicyPaths, pairs, policy_files
from policyrun.cli.terminal import note, say, working


def test(paths: PolicyPaths, models: Models = None) -> None:
    """Run the example cases that stand beside policies: radio.test.toml for radio.policy.

    Example: policyc test policies/
    """
    from policylang.testing.cases import cases_path, parse_cases

    paths = [Path(re.sub(r"\.test\.toml$", ".policy", str(path))) for path in paths]
    passed = failed = 0
    for path in policy_files(paths):
        cases_file = cases_path(path)
        if not cases_file.exists() and path not in paths:
            continue
        try:
            cases = parse_cases(cases_file.read_bytes(), cases_file)
            with working("compiling"):
                policy = policylang.load(path, pairs(models, "--model"))
        except PolicyError as error:
            print(error, end="\n\n", file=sys.stderr)
            failed += 1
            continue
        for case in cases:
            differences = case.differences(policy)
            say(f"{'FAIL' if differences else 'ok  '} {path}: {case.name}")
            for line in differences:
                say(f"     {line}")
            passed, failed = passed + (not differences), failed + bool(differences)
    if passed or failed:
        say(f"{passed} passed, {failed} failed")
    else:
        note("error: no policy here has a NAME.test.toml beside it")
    if failed or not passed:
        raise typer.Exit(1)
