"""The `ipd` program: its commands, and how their failures reach the user."""

import errno
import io
import os
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from ipd_cli import __version__
from ipd_cli.commands import (
    annotate,
    build_dataset,
    evaluate,
    experiment,
    export,
    info,
    train,
    train_detector,
)
from ipd_cli.commands.console import reporting, say
from ipd_cli.errors import IpdError, UsageError

INTERRUPTED = 130  # the exit code that Typer gives Ctrl-C

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command("annotate")(annotate.run)
app.command("build-dataset")(build_dataset.run)
app.command("info")(info.run)
app.command("export")(export.run)
app.command("train")(train.run)
app.command("eval")(evaluate.run)
app.command("experiment")(experiment.run)
app.command("train-detector")(train_detector.run)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"ipd {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Find the most important people in a photo. Start with: ipd annotate photo.jpg"""


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe's encoding may lack a name's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with reporting(os.environ.get("RANK", "0") == "0"):  # of several processes, one speaks
            app(arguments, prog_name="ipd")
    except SystemExit as stop:
        if stop.code == INTERRUPTED:
            say("Stopped. Finished files are kept.")
        raise
    except IpdError as error:
        say(f"Error: {error}", "red")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        advice = " Free some space and run again; finished work is kept." * full
        say(f"Error: {where}{error.strerror or error}.{advice}", "red")
        sys.exit(1)
    except MemoryError:
        say("Error: Out of memory. Close other programs and run again.", "red")
        sys.exit(1)
