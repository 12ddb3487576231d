"""`policyc eval`."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import policylang
from policylang.check import check_file
from policylang.errors import InputError, needs_extra
from policyrun.cli.options import (
    By,
    Data,
    Device,
    Format,
    Label,
    Models,
    OutputFormat,
    PolicyPaths,
    ReportFile,
    Seed,
    Settings,
    TopK,
    User,
    check_output,
    pairs,
    policy_files,
    shared_settings,
)
from policyrun.cli.terminal import note, print_table, say, working

if TYPE_CHECKING:
    from policyrun.offline.study.evaluation import Evaluation, Measure


def evaluate(
    paths: PolicyPaths,
    data: Data,
    label: Label,
    by: By = None,
    k: TopK = 5,
    baseline: Annotated[
        str | None, typer.Option(metavar="POLICY", help="A name or a file. [default: the first]")
    ] = None,
    ndcg: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Also the NDCG of this.")] = None,
    mean: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Also the mean of this.")] = None,
    user: User = None,
    seed: Seed = 0,
    shuffle: Annotated[bool, typer.Option(help="Without it, ties go by the file's order.")] = True,
    settings: Settings = None,
    models: Models = None,
    device: Device = "cpu",
    report: ReportFile = None,
    output_format: OutputFormat = Format.TEXT,
) -> None:
    """Measure policies on logged lists, with intervals and paired tests against a baseline.

    Example: policyc eval policies/owa --data sessions.parquet --label sat -k 5 --report study.html
    """
    from policyrun.atomic import replacing
    from policyrun.offline.reading import read_data
    from policyrun.offline.study.metrics import Metrics
    from policyrun.offline.study.pools import Pools

    if report:
        check_output(report, [".html"], "--report")
    with needs_extra("study"):
        from policyrun.offline.study import evaluation

        if report:
            from policyrun.offline.study.report import render_report
    extra = [Path(baseline)] if baseline and Path(baseline).is_file() else []
    with working("compiling"):
        policies = _load([*extra, *paths], pairs(models, "--model"), device)
    base = next(iter(policies)) if extra or baseline is None else baseline
    if base not in policies:
        raise typer.BadParameter(f"give a file, or one of {', '.join(policies)}", param_hint="--baseline")
    given = shared_settings(settings, [policy.program for policy in policies.values()])

    with working("measuring"):
        metrics = Metrics(Pools.of(read_data(data), by, seed if shuffle else None), label, k)
        rankings = {
            name: metrics.pools.rank(policy, k, own)
            for (name, policy), own in zip(policies.items(), given, strict=True)
        }
        names = [*metrics.standard, *(f"ndcg:{name}" for name in ndcg or ()), *(f"mean:{name}" for name in mean or ())]
        result = evaluation.evaluate(metrics, rankings, names, base, user)
    for name, error in metrics.unusable.items():
        note(f"{name} is not measured: {error}")
    if report:
        with working("drawing"), replacing(report) as file:
            file.write(render_report(result).encode())
        note(f"wrote {report}")
    if output_format is Format.JSON:
        print(json.dumps(result.as_json(), indent=2))
    else:
        print_evaluation(result)


def _load(paths: Sequence[Path], models: dict[str, str], device: str) -> dict[str, "policylang.Policy"]:
    """By their files' stems, or their paths where two share one. A folder's libraries are passed over."""
    files: dict[Path, Path] = {}
    for path in policy_files(paths):
        files.setdefault(path.resolve(), path)
    stems = [path.stem for path in files.values()]
    policies = {}
    for path in files.values():
        checked = check_file(path, models)
        if checked.program or checked.errors or path in paths:
            policies[path.stem if stems.count(path.stem) == 1 else str(path)] = policylang.Policy(
                checked.accepted(), device
            )
    if not policies:
        raise InputError("these are all libraries, with no result to measure")
    return policies


def print_evaluation(result: "Evaluation") -> None:
    first, count = result.outcomes[result.baseline], len(result.metrics.pools.sizes)
    extra = [] if first.coverage is None else ["coverage"]
    rows = [
        [name, *map(_cell, outcome.measures.values()), *(f"{outcome.coverage:.1%}" for _ in extra)]
        for name, outcome in result.outcomes.items()
    ]
    print_table(["policy", *first.measures, *extra], rows, wrap=True)
    say("")
    for name, outcome in result.outcomes.items():
        for rule, lists in outcome.ranked.unmet.items():
            say(f"{name}: `{rule}` was unmet in {lists / count:.1%} of the lists")
    say(result.summary)
    say("A + or a - marks a significant change from the baseline.")


def _cell(measure: "Measure") -> str:
    reach = measure.estimate.interval[1] - measure.estimate.value
    mark = "-+"[measure.change.value > 0] if measure.change and measure.is_significant else " "
    return f"{measure.estimate.value:.4f}{mark}" + (f" ±{reach:.3f}" if math.isfinite(reach) else "")
