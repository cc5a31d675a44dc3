from dataclasses import replace
from pathlib import Path

import pytest
import torch

from benchmarks.gpu import CPU, TOLERANCE, detector_outputs, errors, outputs, random_backbones
from ipd_cli import Predictor
from ipd_cli.training.config import PRESETS
from ipd_cli.training.train import Training

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.fixture
def random_weights(tmp_path):
    with random_backbones(tmp_path / "cache"):
        yield


def test_the_check_notices_a_fault_inside_a_block(demo, random_weights, monkeypatch):
    sound = detector_outputs(demo.records[0], CPU)
    monkeypatch.setattr("ipd_cli.model.backbone._attend", lambda queries, keys, values: values)
    faulty = errors(detector_outputs(demo.records[0], CPU), sound)
    assert min(faulty["backbone patches"], faulty["detector confidence"]) > TOLERANCE


@needs_cuda
def test_a_gpu_agrees_with_the_cpu(demo, random_weights):
    records = demo.records[:4]
    found = errors(outputs(records, torch.device("cuda")), outputs(records, CPU))
    assert {name: error for name, error in found.items() if not error <= TOLERANCE} == {}


@needs_cuda
@pytest.mark.parametrize("preset", PRESETS)
def test_a_model_trained_on_a_gpu_ranks_on_a_cpu(demo, random_weights, preset):
    config = replace(PRESETS[preset], epochs=2, steps_per_epoch=3, labelled_ratio=0.5)
    history = Training(config, [demo], "cuda").run(Path("run"))
    assert history[-1]["labelled_loss"] > 0
    record = demo.labelled("test")[0]
    on_gpu, on_cpu = (
        {
            one.index: one.score
            for one in Predictor("run", device=device)(record.path, record.boxes).people
        }
        for device in ("cuda", "cpu")
    )
    assert on_gpu == pytest.approx(on_cpu, abs=0.02)
