"""`policyc check`."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from policylang.check import Report, check_file
from policylang.check.compatibility import breaking_changes
from policylang.check.graph import Input, Program
from policylang.errors import InputError, PolicyError
from policyrun.cli.options import (
    By,
    Format,
    Models,
    OutputFormat,
    PolicyPaths,
    Settings,
    pairs,
    params_and_context,
    policy_files,
)
from policyrun.cli.terminal import note, plural, say


def check(
    paths: PolicyPaths,
    data: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, metavar="FILE", help="Also check a table against it.")
    ] = None,
    against: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, metavar="OLD", help="Fail if callers of OLD would break."),
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    by: By = None,
    settings: Settings = None,
    models: Models = None,
    output_format: OutputFormat = Format.TEXT,
) -> None:
    """Find every mistake in policies, and print what is proved of each.

    Example: policyc check policies/ --strict
    """
    old = check_file(against, pairs(models, "--model")) if against else None
    results = []
    for path in policy_files(paths):
        report = check_file(path, pairs(models, "--model"))
        result = _result(report, strict)
        if data and report.program and not report.errors:
            result["data"] = _check_data(report.program, data, by, settings)
            result["ok"] &= not result["data"]["errors"]
        if old and (report.program or not report.errors):
            changes = (
                breaking_changes(old.program or old.accepted(), report.program)
                if report.program
                else ["it has no result"]
            )
            result["breaks"] = list(changes)
            result["ok"] &= not result["breaks"]
        results.append(result)
        if output_format is Format.TEXT:
            _print(report, result)
    if output_format is Format.JSON:
        print(json.dumps({"version": 1, "ok": all(result["ok"] for result in results), "files": results}, indent=2))
    if not all(result["ok"] for result in results):
        raise typer.Exit(1)


def _result(report: Report, strict: bool) -> dict[str, Any]:
    result: dict[str, Any] = {
        "file": report.path,
        "ok": not (report.diagnostics if strict else report.errors),
        "diagnostics": [diagnostic.as_json() for diagnostic in report.diagnostics],
    }
    if program := report.program:
        bounds = program.ranges[program.score]
        result["range"] = [end if abs(end) < 1e300 else None for end in (bounds.lo, bounds.hi)]
        result["inputs"] = [_described(item, program) for item in program.inputs]
        result["models"] = [{"name": m.name, "file": str(m.path), "found": bool(m.file)} for m in program.models]
    return result


def _described(item: Input, program: Program) -> dict[str, Any]:
    direction = program.directions.get(item.name) if item.role == "signal" else None
    return {
        "name": item.name,
        "role": item.role,
        "type": item.type,
        "default": item.default,
        "optional": item.optional,
        "direction": None if direction is None else str(direction),
    }


def _check_data(program: Program, path: Path, by: str | None, settings: list[str] | None) -> dict[str, Any]:
    from policyrun.offline.reading import read_data
    from policyrun.offline.validation import mistakes_in

    given = params_and_context(settings, program)
    try:
        file = read_data(path)
        return {
            "file": str(path),
            "rows": len(file.table),
            "errors": [*map(str, mistakes_in(file, program, by, given))],
        }
    except (InputError, PolicyError) as error:
        return {"file": str(path), "rows": None, "errors": [str(error)]}


def _print(report: Report, result: dict[str, Any]) -> None:
    for diagnostic in report.diagnostics:
        print(diagnostic.render(), end="\n\n", file=sys.stderr)
    warnings = len(report.diagnostics) - len(report.errors)
    counts = [plural(count, noun) for count, noun in ((len(report.errors), "error"), (warnings, "warning")) if count]
    say(f"{report.path}: {', '.join(counts) or ('ok' if report.program else 'ok, a library')}")
    if report.program:
        say(f"  score in {report.program.ranges[report.program.score]}")
        lines = [(item["role"], item["name"], item["type"], _effect(item)) for item in result["inputs"]]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        for line in lines:
            say("  " + "  ".join(map(str.ljust, line, widths)).rstrip())
        for model in result["models"]:
            say(f"  model {model['name']}: {model['file']}{'' if model['found'] else ' (not there yet)'}")
    if "breaks" in result:
        say(
            f"  breaks callers in {plural(len(result['breaks']), 'way')}:" if result["breaks"] else "  breaks no caller"
        )
        for change in result["breaks"]:
            say(f"    {change}")
    if "data" in result:
        for error in result["data"]["errors"]:
            note(f"error: {error}")
        verdict = plural(len(result["data"]["errors"]), "error") if result["data"]["errors"] else "fits"
        say(f"  {result['data']['file']}: {verdict}")


def _effect(item: dict[str, Any]) -> str:
    effects = {None: "", "constant": "does not move the score", "unknown": "direction unknown"}
    return effects.get(item["direction"], item["direction"])
