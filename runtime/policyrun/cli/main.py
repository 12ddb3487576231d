"""The commands, and the one place where a user's mistake becomes a message and an exit code."""

import os
import sys
from collections.abc import Sequence

import typer

from policylang.diagnostics import printable
from policylang.errors import InputError, MissingExtraError, PolicyError
from policyrun.cli import check, demo, explain, fmt, fuzz, replay, run, serve, test, train

app = typer.Typer(
    help="Check, run, test and serve ranking policies.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    check.check,
    run.run,
    explain.explain,
    test.test,
    fuzz.fuzz,
    fmt.fmt,
    serve.serve,
    replay.replay,
    train.train,
    demo.demo,
):
    app.command()(command)


def main(arguments: Sequence[str] | None = None) -> None:
    try:
        app(arguments, prog_name="policyc")
    except PolicyError as error:
        _fail(str(error))
    except (InputError, MissingExtraError) as error:
        _fail(f"error: {printable(str(error))}")
    except BrokenPipeError:  # as under `| head`; Python would complain again when it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        _fail(printable(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}"))


def _fail(message: str) -> None:
    print(message, file=sys.stderr)
    sys.exit(1)
