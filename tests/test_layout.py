"""The rules of docs/architecture.md."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import TWO_MEN

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs/architecture.md").read_text("utf-8")
LAYERS = [*re.findall(r"^\| `(\w+)/` \|", PAGE, re.M), "boxes", "types", "errors"]


def imported_layers(node):
    if isinstance(node, ast.ImportFrom) and node.module.startswith("ipd_cli."):
        yield node.module.split(".")[1]
    if not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imported_layers(child)


@pytest.mark.parametrize(
    "package", sorted(ROOT.glob("ipd_cli/*/__init__.py")), ids=lambda p: p.parent.name
)
def test_imports_point_only_downward(package):
    below = LAYERS[LAYERS.index(package.parent.name) :]
    for path in package.parent.rglob("*.py"):
        assert set(imported_layers(ast.parse(path.read_bytes()))) <= set(below), path


def test_annotate_on_a_cpu_imports_neither_torch_nor_datasets(empty_cache):
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules))\n"
    script += "from ipd_cli.commands.app import main; main()"
    command = [sys.executable, "-c", script, "annotate", TWO_MEN, "--report", "--crop=1:1"]
    command += "--device", "cpu"
    modules = subprocess.check_output(command, text=True).split()
    assert "ipd_cli.inference.predictor" in modules
    assert not {"ipd_cli.dataset", "torch", "av"} & set(modules)


def test_the_files_that_it_says_to_edit_exist():
    rows = re.findall(r"^\| (?:A|An) .* \| (.*) \|$", PAGE, re.M)
    assert len(rows) > 8
    for row in rows:
        files = re.findall(r"`([\w/.]+\.(?:py|toml))`", row)
        assert 1 <= len(files) <= 2
        assert all((ROOT / "ipd_cli" / file).is_file() for file in files if "NEW" not in file)
