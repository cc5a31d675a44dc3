import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ipd_cli import __version__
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
