import subprocess
import sys

import pytest

from ipd_cli import __version__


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
