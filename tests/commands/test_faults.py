"""Every command that writes, against kills, full disks, damage and folders of a user's files."""

import errno
import json
import os
import random
import shutil
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from ipd_cli import Predictor
from ipd_cli.dataset.build import build_dataset
from ipd_cli.dataset.recipes import Recipe
from ipd_cli.utils.cache import cache_folder
from tests.helpers import QUICK_TOML, STREET, TWO_MEN, files_in, spoil, write

COMMANDS = {
    "build-dataset": "build-dataset demo",
    "export": "export --format yolo",
    "info": "info",
    "train": "train --config quick.toml --labelled-ratio 0.5",
    "train-detector": "train-detector --epochs 1",
    "eval": "eval --model bundled",
    "experiment": "experiment --config quick.toml --compare ranks --labelled-ratio 1 --seeds 1",
    "annotate": "annotate shoot --crop 1:1 --report",
}
RESULTS = {
    "build-dataset": "datasets/demo",
    "export": "exports/small-yolo",
    "info": "datasets/small/info",
    "train": "runs/small-ranks",
    "train-detector": "runs/small-detector",
    "eval": "evaluations/bundled-on-small-test",
    "experiment": "experiments/small-fast",
    "annotate": "annotated",
}
TIMED = {"history.csv", "state.pt"}


@pytest.fixture(scope="module")
def small(tmp_path_factory, private_cache):
    folder = tmp_path_factory.mktemp("faults") / "small"
    return build_dataset("small", Recipe("faces", synthetic=12), folder)


@pytest.fixture
def work(small, tmp_path, monkeypatch):
    monkeypatch.chdir(write("work/quick.toml", QUICK_TOML).parent)
    write("datasets.toml", "[demo]\nsynthetic = 8")
    shutil.copytree(small.folder, "datasets/small")
    Path("shoot").mkdir()
    for photo in (TWO_MEN, STREET):
        shutil.copy(photo, "shoot")
    return tmp_path / "work"


def results(folder):
    found = files_in(folder).items()
    return {p: data for p, data in found if p.name not in TIMED and not p.name.startswith(".")}


def run_again(ipd, name):
    """As a user would, and where the results then are: some commands take a numbered folder."""
    ipd(*COMMANDS[name].split(), *["--resume", "--out", RESULTS[name]] * (name == "train"))
    folder = Path(RESULTS[name])
    return results(max(folder.parent.glob(f"{folder.name}*")))


def assert_whole(left, whole):
    """annotate's tables grow by whole lines, and a run's model improves."""
    for path, content in left.items():
        if path.stem == "results":
            assert content.endswith(b"\n")
            assert whole[path].startswith(content)
        elif path.name != "model.safetensors":
            assert content == whole[path]


def restore(work, copy):
    for path in work.iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    shutil.copytree(copy, work, dirs_exist_ok=True)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_kill_at_any_moment_leaves_whole_files_and_running_again_finishes(
    name, ipd, work, monkeypatch
):
    """A copy of the folder, made just before a rename, is what a kill then would leave."""
    moments, turn = [], threading.Lock()

    def copying_first(rename):
        def renamed(source, target):
            with turn:
                if Path(target).resolve().is_relative_to(work):
                    moments.append(work.with_name(f"moment-{len(moments)}"))
                    with suppress(shutil.Error):  # another thread's temporary file has gone
                        shutil.copytree(work, moments[-1])
                rename(source, target)

        return renamed

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", copying_first(os.replace))
        patch.setattr(os, "rename", copying_first(os.rename))
        ipd(*COMMANDS[name].split())
    whole = results(RESULTS[name])
    assert whole
    for moment in {moments[0], random.Random(0).choice(moments), moments[-1]}:
        left = results(moment / RESULTS[name])
        assert_whole(left, whole)
        restore(work, moment)
        assert run_again(ipd, name) == whole


@pytest.mark.parametrize("name", COMMANDS)
def test_a_write_that_fails_is_reported_and_leaves_no_part_of_a_file(name, ipd, work):
    resource = pytest.importorskip("resource")
    allowed = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100 if name == "export" else 9000, allowed[1]))
    try:
        error = ipd(*COMMANDS[name].split(), code=1).err
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, allowed)
    assert f"Error: {Path(RESULTS[name])}" in error
    assert not list(work.rglob(".ipd-partial-*")) + list(work.rglob(".ipd-filling-*"))
    assert_whole(results(RESULTS[name]), run_again(ipd, name))


def test_a_full_disk_says_what_to_do(ipd, work, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "write_bytes", full)
    assert "contact-sheet.jpg: No space left on device. Free some" in ipd("info", code=1).err


@pytest.mark.parametrize("name", COMMANDS)
def test_out_never_destroys_a_users_files(name, ipd, work):
    names = "results.csv", "report.html", "zidane.jpg", "crops/1x1/bus.jpg", "people.csv", "cmc.png"
    for file in names:
        write(f"mine/{file}", f"my own {file}")
    before = set(files_in("mine").values())
    ipd(*COMMANDS[name].split(), "--out", "mine", code=0 if name == "annotate" else 1)
    assert before <= set(files_in("mine").values())


def test_damaged_cache_entries_are_computed_again(ipd, empty_cache, work):
    measure = "eval --model bundled --json"
    commands = measure, f"{measure} --end-to-end", "annotate shoot --json"
    expected = [ipd(*command.split()).out for command in commands]
    entries = [entry for entry in cache_folder().glob("*/*/*") if entry.parts[-3] != "graphs"]
    assert {entry.parts[-3] for entry in entries} - {"backbones"} == {
        "features",
        "people",
        "results",
        "pictures",
    }
    for entry in entries:
        spoil(entry)
    assert [ipd(*command.split()).out for command in commands] == expected


def test_two_commands_share_a_cache_that_keeps_overflowing(ipd, empty_cache, work):
    Predictor()(TWO_MEN)  # so that neither exports a graph, which would empty that part too
    environment = os.environ | {"IPD_CACHE_GB": "0.002"}
    arguments = "eval", "--model", "bundled", "--split", "train", "--json"
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "ipd_cli", *arguments],
            env=environment | {"OMP_NUM_THREADS": "1"},
            stdout=subprocess.PIPE,
            text=True,
        )
        for _ in range(2)
    ]
    first, second = (json.loads(process.communicate()[0]) for process in processes)
    assert first == second
    assert first["cmc"] == ipd(*arguments).json["cmc"]
    assert len(list(Path("evaluations").glob("*/metrics.json"))) == 3
    assert sum(map(len, files_in(cache_folder() / "features").values())) < 4e6
