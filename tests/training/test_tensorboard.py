import sys
from dataclasses import replace
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from ipd_cli.training.train import Training
from tests.helpers import QUICK


def logged(tag):
    events = EventAccumulator("run/tensorboard").Reload().Scalars(tag)
    return [event.step for event in events], [event.value for event in events]


def test_each_epoch_is_logged_once_however_often_the_run_is_resumed(ipd, demo):
    history = Training(replace(QUICK, epochs=2), [demo]).run(Path("run"), tensorboard=True)
    for _ in range(2):
        for tag, column in {"val/mAP": "val_mAP", "loss/labelled": "labelled_loss"}.items():
            assert logged(tag) == ([1, 2], pytest.approx([row[column] for row in history]))
        ipd("train", "--resume", "--out", "run", "--tensorboard")


def test_without_the_library_no_run_is_begun(ipd, demo, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch.utils.tensorboard", None)
    outcome = ipd("train", "--dataset", demo.folder, "--tensorboard", code=1)
    assert "pip install tensorboard" in outcome.err
    assert not Path("runs").exists()
