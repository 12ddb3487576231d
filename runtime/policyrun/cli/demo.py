"""`policyc demo`."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import policylang
from policylang.check import check_file, check_text
from policylang.errors import InputError, needs_extra
from policyrun.cli.options import By, Seed
from policyrun.cli.terminal import plural, print_table, progress_bar, say, working
from policyrun.shipped import shipped_policies

if TYPE_CHECKING:
    from policyrun.offline.reading import DataFile

_K = 5
_NEEDED = ("sim", "track_aff", "artist_aff", "disc")
_IF_PRESENT = ("popularity", "track_plays", "track_skips", "artist_plays", "artist_skips", "days_since")
_AVERAGED = ("sat", "discovery", "boost", "expos")


def demo(
    data: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, metavar="FILE", help="Real sessions, oldest first.")
    ] = None,
    train: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, metavar="FILE", help="Train on this, and measure on all of --data."),
    ] = None,
    by: By = None,
    seed: Seed = 0,
) -> None:
    """Check, compile and run the two headline policies, and show what each does to satisfaction and discovery.

    Example: policyc demo --data sessions-test.parquet --train sessions-train.parquet
    """
    if train and not data:
        raise typer.BadParameter("it goes with --data", param_hint="--train")
    with needs_extra("torch"):
        from policyrun.offline import training
    from policyrun.offline.reading import DataFile, read_data
    from policyrun.offline.simulator import simulate_sessions

    file = read_data(data) if data else DataFile("simulated sessions", simulate_sessions(seed=seed))
    say(
        f"Data: {data}"
        if data
        else f"Data: simulated listeners (seed {seed}), not real ones; --data takes a real table"
    )
    features = [*_NEEDED, *(name for name in _IF_PRESENT if file.header(name))]
    by = by or "session"
    measured = _read(file, features, by)
    fitted, measured = (_read(read_data(train), features, by), measured) if train else _split(measured, by)

    paths = [shipped_policies() / "headline" / f"{name}.policy" for name in ("owa", "mostra")]
    for path in paths:
        program = check_file(path).accepted()
        say(f"Checked {path.name}: {program.nodes[program.sequencer].span.text}")
        say(f"  its score is proved to lie in {program.ranges[program.score]}")
    with progress_bar("Training the encoder") as progress:
        trained = training.train(fitted, "sat", features, by, seed=seed, progress=progress)
    with tempfile.TemporaryDirectory() as folder, working("Compiling"):
        models = {"mostra": Path(folder, "mostra.safetensors")}
        models["mostra"].write_bytes(trained.content)
        policies = {
            "similarity alone": policylang.compile("sim"),
            paths[0].name: policylang.load(paths[0]),
            "the encoder alone": policylang.compile("mostra", models),
            paths[1].name: policylang.load(paths[1], models),
        }
    _compare(policies, measured, by)


def _read(file: "DataFile", features: list[str], by: str) -> dict[str, Any]:
    """Checks the whole file first, so that a mistake is named by its own row, and before any training."""
    from policyrun.offline.metrics import checked_column, number_column
    from policyrun.offline.validation import mistakes_in

    program = check_text("signal sat: flag\n" + " + ".join((*_NEEDED, *_AVERAGED))).accepted()
    for error in mistakes_in(file, program, by, {"context": {}}):
        raise error
    with file.naming_rows():
        table = file.columns([*map(number_column, features), *program.columns], by)
        return {name: checked_column(table, name) for name in (*features, *_AVERAGED)} | {by: table[by]}


def _split(columns: dict[str, Any], by: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """The earlier three quarters of the sessions, and the rest."""
    import numpy as np

    from policylang.execution.lists import find_lists
    from policylang.execution.tables import as_table

    table = as_table(columns)
    lists = find_lists(table, by)
    if len(lists.bounds) < 5:
        raise InputError("the demo needs at least 4 sessions: some to train on, and some to measure on")
    rows, cut = lists.in_table(np.arange(table.size)), lists.bounds[(len(lists.bounds) - 1) * 3 // 4]
    return table.take(rows[:cut], {}), table.take(rows[cut:], {})


def _compare(policies: dict[str, "policylang.Policy"], table: dict[str, Any], by: str) -> None:
    from policyrun.offline.metrics import mean_served, ndcg

    rows = []
    for name, policy in policies.items():
        ranked = policy.rank_lists(table, by, _K)
        shares = [float(mean_served(ranked, table[column]).mean()) for column in _AVERAGED]
        rows.append([name, float(ndcg(ranked, table, "sat", by, _K).mean()), *shares])
    say("")
    say(f"The top {_K} of {plural(len(ranked.lengths), 'session')} that the encoder never saw:")
    say("")
    print_table(["ranker", f"NDCG@{_K}", "satisfaction", *_AVERAGED[1:]], rows)
    say("")
    say("NDCG is of satisfaction. The other columns are shares of the served tracks: streamed, by an artist")
    say("new to the listener, promoted by the platform, and by a little-played artist.")
