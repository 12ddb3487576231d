"""`policyc train`."""

from pathlib import Path
from typing import Annotated

import typer

from policylang.errors import needs_extra
from policyrun.cli.options import By, DataPath, Seed, check_output
from policyrun.cli.terminal import note, plural, progress_bar


def train(
    data: DataPath,
    label: Annotated[str, typer.Option(metavar="COLUMN", help="What to predict: a flag, or a number from 0 to 1.")],
    features: Annotated[str, typer.Option(metavar="A,B,C", help="The columns to predict it from: numbers or flags.")],
    output: Annotated[
        Path, typer.Option("-o", "--output", dir_okay=False, metavar="FILE", help="A .safetensors file.")
    ],
    by: By = None,
    seed: Seed = 0,
    epochs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="At most. [default: by the table's size]")
    ] = None,
    validation: Annotated[
        float, typer.Option(min=0.01, max=0.9, metavar="SHARE", help="The share of the lists that is held out.")
    ] = 0.1,
) -> None:
    """Fit the encoder to labelled lists, and write a model file that a policy can name.

    Example: policyc train sessions.parquet --label sat --features sim,track_aff -o mostra.safetensors
    """
    names = [name.strip() for name in features.split(",")]
    if "" in names or len(set(names)) < len(names):
        raise typer.BadParameter("name each column once, with commas between", param_hint="--features")
    check_output(output, [".safetensors"])
    with needs_extra("torch"):
        from policyrun.offline import training
    from policyrun.atomic import replacing
    from policyrun.offline.columns import number_column
    from policyrun.offline.reading import read_data

    file = read_data(data)
    by = file.list_column(by)
    with file.naming_rows():
        table = file.columns([number_column(name) for name in (label, *names)], by)
        with progress_bar("training") as progress:
            trained = training.train(
                table, label, names, by, seed=seed, epochs=epochs, validation=validation, progress=progress
            )
    with replacing(output) as model_file:
        model_file.write(trained.content)
    note(f"trained on {plural(trained.training_lists, 'list')}, and held out {trained.validation_lists:,}")
    note(
        f"kept epoch {trained.best_epoch} of {len(trained.losses)}, with a validation loss of {min(trained.losses):.4f}"
    )
    note(f"wrote {output}")
