import ast
import os
import re
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
SOURCES = [p for p in ROOT.glob("ipd_cli/**/*") if p.is_file() and "__pycache__" not in p.parts]


def test_the_wheel_holds_the_models_recipes_and_page():
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=".", versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if name.startswith("ipd_cli/")}
    assert packed == {path.relative_to(ROOT).as_posix() for path in SOURCES}
    assert {
        "ipd_cli/model/weights/open/model.safetensors",
        "ipd_cli/dataset/datasets.toml",
    } < packed


def test_every_imported_library_is_declared():
    def plain(requirement):
        return re.match(r"[\w-]+", requirement)[0].lower().replace("_", "-")

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    declared = set(map(plain, project["dependencies"] + extras["hf"] + extras["ray"]))
    imported = set()
    for path in (path for path in SOURCES if path.suffix == ".py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                name = node.module if isinstance(node, ast.ImportFrom) else node.names[0].name
                imported.add(name.partition(".")[0])
    providers = packages_distributions()
    for name in imported - sys.stdlib_module_names - {"ipd_cli"}:
        assert declared & set(map(plain, providers[name])), name


def test_the_shell_completes_commands_and_options():
    def completions(line):
        asked = {"_IPD_COMPLETE": "complete_bash", "COMP_WORDS": line}
        asked["COMP_CWORD"] = str(line.count(" "))
        command = [sys.executable, "-m", "ipd_cli"]
        return subprocess.check_output(command, env=os.environ | asked, text=True).split()

    assert completions("ipd ann") == ["annotate"]
    assert completions("ipd train --method pse") == ["pseudo-label"]


@pytest.mark.parametrize(("name", "faulty"), [("pillow-heif", "1.6"), ("transformers", "5.0")])
def test_floors_rule_out_releases_that_do_not_work(name, faulty):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = map(Requirement, project["dependencies"] + project["optional-dependencies"]["hf"])
    specifiers = {requirement.name: requirement.specifier for requirement in wanted}
    assert faulty not in specifiers[name]
    assert not specifiers.keys() & {"pi-heif", "opencv-python-headless"}
