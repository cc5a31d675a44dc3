"""What format 1 stored still opens, and still gives the answers that it gave.

Everything in this folder was written by commit d2b4110, in float32. Never write it anew.
"""

import json
import shutil
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from ipd_cli import Predictor
from ipd_cli.dataset.store import read_dataset
from ipd_cli.model.shipped import SHIPPED
from tests.helpers import ASSETS, ctrl_c_in_the_second_epoch, read_csv, write

HERE = Path(__file__).parent
PINNED = [json.loads(line) for line in (HERE / "predictions.jsonl").read_text().splitlines()]


@pytest.fixture(autouse=True)
def stored_files(empty_working_folder):
    shutil.copytree(HERE / "files", ".", dirs_exist_ok=True)


@pytest.fixture
def float32(monkeypatch):
    """Training as on a CPU without bfloat16."""
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)


def predict(case):
    model = case.get("model", "bundled/model.safetensors")  # which that release came with
    detector = case.get("detector", "bundled/detector.safetensors")
    predictor = Predictor(model, people=case["people"], detector=detector, device="cpu")
    folder = Path("datasets/tiny/images") if "model" in case else ASSETS
    return predictor(folder / case["photo"], case.get("boxes")).as_dict()


def assert_close(found, expected, tolerance):
    def column(prediction, key):
        people = sorted(prediction["people"], key=lambda person: person["box"])
        return [person[key] for person in people]

    for key in ("width", "height", "kind", "has_subject"):
        assert found[key] == expected[key]
    assert found["confidence"] == pytest.approx(expected["confidence"], abs=tolerance)
    assert column(found, "important") == column(expected, "important")
    assert column(found, "score") == pytest.approx(column(expected, "score"), abs=tolerance)
    np.testing.assert_allclose(column(found, "box"), column(expected, "box"), atol=1)


@pytest.mark.parametrize("case", PINNED, ids=lambda case: f"{case['photo']}-{case['people']}")
def test_models_and_detectors_give_their_own_boxes_and_scores(case):
    assert_close(predict(case), case["prediction"], tolerance=0.003)


def test_a_dataset_opens_whole(ipd):
    counts = {"labelled_train": 9, "unlabelled": 3, "val": 2, "test": 2, "skipped": 0}
    assert ipd("info", "tiny", "--json").json == counts
    records = read_dataset(Path("datasets/tiny")).records
    boxes = [[float(row[k]) for k in ("x1", "y1", "x2", "y2")] for row in people()]
    assert np.vstack([record.boxes for record in records]).tolist() == boxes
    leads = [row["image"] for row in people() if row["important"] == "1"]
    assert [record.name for record in records for _ in record.targets] == leads


def people():
    return read_csv("datasets/tiny/people.csv")


def test_a_run_is_evaluated_as_it_was_validated(ipd):
    evaluate = "eval", "--model", "runs/finished", "--dataset", "tiny", "--json", "--split"
    assert ipd(*evaluate, "train").json["mAP"] == 100
    assert ipd(*evaluate, "val").json["mAP"] == 12.5


def test_a_stopped_run_resumes_to_the_model_of_the_finished_one(ipd, float32):
    ipd("train", "--resume", "--out", "runs/stopped", "--dataset", "tiny", "--device", "cpu")
    assert [row["epoch"] for row in read_csv("runs/stopped/history.csv")] == ["1", "2", "3", "4"]
    resumed, finished = (load_file(f"runs/{n}/model.safetensors") for n in ("stopped", "finished"))
    torch.testing.assert_close(resumed, finished, atol=1e-4, rtol=0)


def test_a_run_can_be_fine_tuned(ipd):
    outcome = ipd("train", "--init", "runs/finished", "--dataset", "tiny", "--epochs", 1)
    assert "Starting model 12.5" in outcome.out


def test_a_fine_tuning_of_that_releases_bundled_model_resumes_after_an_upgrade(ipd):
    config = write("short.toml", "epochs = 2\nsteps_per_epoch = 1")
    with patch.dict(SHIPPED, bundled=Path("bundled").resolve()), ctrl_c_in_the_second_epoch():
        ipd("train", "--init=bundled", "--dataset=tiny", "--config", config, "--out=run", code=130)
    ipd("train", "--resume", "--out", "run")
    assert [row["epoch"] for row in read_csv("run/history.csv")] == ["0", "1", "2"]
    assert not Predictor("run").model.adapter


def test_a_run_of_a_method_that_was_not_averaged_resumes_without_an_average(ipd):
    plan, state = Path("runs/stopped/config.json"), Path("runs/stopped/state.pt")
    plan.write_text(plan.read_text().replace('"mean-teacher"', '"softmax"'))
    torch.save({key: part for key, part in torch.load(state).items() if key != "teacher"}, state)
    ipd("train", "--resume", "--out", "runs/stopped", "--dataset", "tiny")
    torch.testing.assert_close(torch.load(state)["teacher"], torch.load(state)["network"])
