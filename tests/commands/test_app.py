import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from ipd_cli import __version__
from ipd_cli.commands.app import app
from ipd_cli.commands.console import suggest
from tests.helpers import QUICK_TOML, TWO_MEN, write


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "ipd_cli", "--help"]
    outcome = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in outcome.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "numpy", "PIL", "matplotlib"}


def test_version(ipd):
    assert ipd("--version").out == f"ipd {__version__}\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--labelled-ratio", 33], "labelled_ratio"),
        (["--device", "abacus"], "not a device"),
        (["--method", "magic"], "magic"),
    ],
)
def test_wrong_usage_exits_with_two(ipd, demo, arguments, message):
    assert message in ipd("train", "--dataset", demo.folder, *arguments, code=2).err


def test_a_name_is_shown_as_it_is_written_even_where_the_terminal_lacks_its_letters(demo):
    folder = shutil.copytree(demo.folder, "[bold]Zoë :smile: \x1b[2J")
    command = [sys.executable, "-m", "ipd_cli", "info", folder]
    shown = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert rb"in [bold]Zo\xeb :smile: \x1b[2J" in shown


def test_no_command_connects_once_the_weights_are_there(ipd, demo, offline):
    ipd("annotate", TWO_MEN)
    offline()
    Path("photos").mkdir()
    shutil.copy(TWO_MEN, "photos")
    ipd("build-dataset", "set", "--images", "photos", "--people", "faces")
    ipd("train", "--dataset", demo.folder, "--config", write("quick.toml", QUICK_TOML))
    ipd("eval")
    assert ipd("annotate", "photos", "--model", "latest", "--report", "--json").json["people"]


@pytest.mark.parametrize(
    "line",
    [
        "annotate a.jpg --size 99 --size=100",
        "annotate --model bundled a.jpg --model latest",
        "train --labelled-ratio 0.1 --labeled-ratio 0.2",
        "eval --dataset a --dataset b",
    ],
)
def test_an_option_with_one_value_cannot_be_given_twice(ipd, line):
    assert "is given 2 times" in ipd(*line.split(), code=2).err


@pytest.mark.parametrize(
    ("folder", "quoted"),
    [("my sets", '"my sets"'), ("a&b", '"a&b"'), ("a\\b", "a\\b"), ("$5 o'clock", "'$5 o''clock'")],
)
def test_suggested_commands_are_quoted_for_windows(folder, quoted, monkeypatch, capsys):
    with monkeypatch.context() as windows:
        windows.setattr(sys, "platform", "win32")
        suggest("eval", "--model", folder)
    assert capsys.readouterr().err == f"Next: ipd eval --model {quoted}\n"


@pytest.mark.parametrize("name", get_command(app).commands)
def test_each_commands_help_has_an_example_that_parses_and_no_python_types(ipd, name):
    text = ipd(name, "--help").out
    (example,) = re.findall(f"Example: ipd {name} (.*?)\n\n", text, re.S)
    get_command(app).commands[name].make_context(name, example.split())
    assert not re.search("<(list|int|float|str)", text)
