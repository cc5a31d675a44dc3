"""The `ipd` program: its commands, and how their failures reach the user."""

import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from ipd_cli import __version__
from ipd_cli.commands.console import reporting, say
from ipd_cli.commands.options import Command
from ipd_cli.errors import IpdError, UsageError, device_errors
from ipd_cli.utils.fs import is_disk_full

# Each is `run` in the module of its name.
DATA_COMMANDS = "build-dataset", "info", "export"
MODEL_COMMANDS = "train", "eval", "experiment", "train-detector", "export-model"
INTERRUPTED = 130  # the exit code that Typer gives Ctrl-C

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for name in ("annotate", *DATA_COMMANDS, *MODEL_COMMANDS):
    module = import_module(f"ipd_cli.commands.{name.replace('-', '_')}")
    app.command(name, cls=Command)(module.run)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"ipd {__version__}")
        raise typer.Exit


VERSION = typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")


@app.callback()
def _options(version: Annotated[bool, VERSION] = False) -> None:
    """Find the most important people in a photo. Start with: ipd annotate photo.jpg"""


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe's encoding may lack a name's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        # Of several processes, one speaks.
        with reporting(os.environ.get("RANK", "0") == "0"), device_errors():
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
        advice = ""
        if is_disk_full(error):
            advice = " Free some space and run again; finished work is kept."
        elif isinstance(error, PermissionError):
            advice = " If another program has it open, close it and run again."
        say(f"Error: {where}{error.strerror or error}.{advice}", "red")
        sys.exit(1)
