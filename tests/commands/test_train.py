import json
from pathlib import Path

import pytest
import torch

from ipd_cli.model.checkpoint import load_model
from ipd_cli.training import train
from ipd_cli.training.config import make_config, read_settings
from tests.helpers import QUICK_TOML, ctrl_c_in_the_second_epoch, read_csv, write


@pytest.fixture
def quick(demo):
    return "train", "--dataset", demo.folder, "--config", write("quick.toml", QUICK_TOML)


def test_flags_override_the_file_which_overrides_the_preset(ipd, quick):
    ipd(*quick, "--epochs", 1, "--no-ew", "--scorer", "softmax", "--out", "run")
    config = json.loads(Path("run/config.json").read_text())["config"]
    assert (config["epochs"], config["steps_per_epoch"], config["alpha"]) == (1, 3, 0.99)
    assert (config["ew"], config["isw"], config["scorer"]) == (False, True, "softmax")
    assert (config["network"]["width"], config["network"]["heads"]) == (16, 4)


def test_the_example_config_changes_the_paper_preset():
    config = make_config(read_settings(Path(__file__).parents[2] / "examples/authors-command.toml"))
    assert (config.optimiser, config.k, config.network.encoder) == ("adam", 8, "crops")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("learning_rat = 1", "bad.toml: learning_rat: there is no such setting"),
        ("[network]\nwidth = 7", "bad.toml: network: width must be a multiple of heads"),
        ('preset = "C:\\Users"', "Put a Windows path in single quotes"),
        ("alpha = 0,99", "bad.toml is not valid TOML"),
    ],
)
def test_a_fault_in_a_config_is_named(ipd, text, message):
    assert message in ipd("train", "--config", write("bad.toml", text), code=1).err


def test_ablations_go_only_with_ranks(ipd, quick):
    assert (
        "only with --method ranks" in ipd(*quick, "--method", "supervised", "--no-ew", code=2).err
    )


def test_ctrl_c_says_how_to_resume_and_resuming_keeps_the_settings(ipd, quick):
    with ctrl_c_in_the_second_epoch():
        assert "ipd train --resume --out runs/demo-ranks" in ipd(*quick, code=130).err
    assert "Add --resume" in ipd(*quick, "--out", "runs/demo-ranks", code=1).err
    assert "started with seed = 0, not 1" in ipd("train", "--resume", "--seed", 1, code=2).err
    ipd("train", "--resume")
    assert [row["epoch"] for row in read_csv("runs/demo-ranks/history.csv")] == ["1", "2"]

    finished = Path("runs/demo-ranks/model.safetensors").stat().st_mtime_ns
    write("runs/demo-ranks/state.pt", "damaged")
    ipd("train", "--resume")
    history = Path("runs/demo-ranks/history.csv")
    write(history, "\n".join(history.read_text().splitlines()[:2]))
    assert "missing or damaged" in ipd("train", "--resume", code=1).err
    assert Path("runs/demo-ranks/model.safetensors").stat().st_mtime_ns == finished


def test_a_starting_model_that_is_not_beaten_is_kept(ipd, quick, monkeypatch):
    ipd(*quick, "--out", "parent")
    figures = iter([60.0, 40.0, 60.0])
    monkeypatch.setattr(train, "mean_average_precision", lambda *_: next(figures))
    outcome = ipd(*quick, "--init", "parent", "--out", "child")
    assert "Starting model 60.0, fine-tuned 60.0: kept the starting one" in outcome.out
    parent, child = (load_model(name) for name in ("parent", "child"))
    torch.testing.assert_close(child.weights, parent.weights)


def test_fine_tuning_the_bundled_model_inherits_its_terms(ipd, quick, demo):
    assert "another network" in ipd(*quick, "--init", "bundled", code=2).err
    ipd("train", "--dataset", demo.folder, "--init", "bundled", "--epochs", 1)
    card = load_model("latest").card
    assert [origin.name for origin in card.origins] == ["bundled", "bundled", "demo"]
