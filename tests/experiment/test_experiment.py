import json
import shutil
import statistics
from pathlib import Path

import pytest

from tests.helpers import QUICK_TOML, read_csv, write


@pytest.fixture
def experiment(demo):
    quick = write("quick.toml", QUICK_TOML)
    return (
        "experiment",
        "--dataset",
        demo.folder,
        "--config",
        quick,
        "--labelled-ratio",
        0.33,
        "--out",
        "x",
    )


def test_all_tables_and_figures_and_nothing_is_trained_twice(ipd, experiment):
    outcome = ipd(*experiment, "--seeds", 1, "--epochs", 1)
    assert "14 of 14 runs are to do." in outcome.err
    assert [len(read_csv(f"x/table-{number}.csv")) for number in (1, 2, 3, 4)] == [5, 5, 4, 9]
    assert Path("x/table-2.md").read_text() in outcome.out
    assert "## Table 2. Ablation" in outcome.out
    assert "synthetic" in outcome.out
    assert "published" not in outcome.out.lower()
    assert len(list(Path("x/figures").iterdir())) == 6

    shutil.rmtree("x/runs/pseudo-label-33-seed0")
    again = ipd(*experiment, "--seeds", 1, "--epochs", 1, "--table", 1)
    assert "1 of 5 runs" in again.err
    assert again.out in outcome.out
    assert "started with epochs = 1, not 2" in ipd(*experiment, code=2).err


def test_own_configs_are_paired_with_supervised_by_seed(ipd, experiment):
    ipd(*experiment, "--seeds", 2, "--compare", write("hot.toml", "learning_rate = 0.05"))
    scores = {
        name: [
            json.loads(Path(f"x/runs/{name}-33-seed{s}/test.json").read_text())["metrics"]["mAP"]
            for s in (0, 1)
        ]
        for name in ("supervised", "hot")
    }
    gains = [hot - plain for plain, hot in zip(*scores.values(), strict=True)]
    _, hot = read_csv("x/comparison.csv")
    assert any(gains)
    assert [float(hot[column]) for column in ("mAP", "gain", "gain_sd")] == pytest.approx(
        [statistics.mean(scores["hot"]), statistics.mean(gains), statistics.stdev(gains)]
    )

    first = Path("x/comparison.md").read_text()
    ipd(*experiment, "--seeds", 1, "--compare", "supervised")
    assert Path("x/earlier/comparison.md").read_text() == first


def test_published_figures_stand_beside_an_official_split(ipd, experiment, demo):
    about = shutil.copytree(demo.folder, Path("official")) / "dataset.json"
    about.write_text(about.read_text().replace('"own"', '"official"'))
    table = ipd(*experiment[:2], "official", *experiment[3:], "--seeds=1", "--compare=ranks").out
    assert all(part in table for part in ("83.36", "87.81", "on EMS", "preset fast"))


def test_a_folder_of_other_files_is_refused(ipd, experiment):
    write("x/table-1.md", "mine")
    assert "already holds files" in ipd(*experiment, code=1).err
