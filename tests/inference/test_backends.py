"""ONNX Runtime against the torch definitions, which a GPU runs. Here torch runs on the CPU."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from ipd_cli import Predictor
from ipd_cli.model.backbone import TorchExtractor
from ipd_cli.model.config import NetworkConfig
from ipd_cli.model.extractor import OnnxExtractor
from tests.helpers import STREET, TWO_FACES, TWO_MEN


@pytest.fixture
def on_torch(monkeypatch):
    """Makes a predictor as for a GPU. "cpu:0" is a device that only torch knows."""
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)

    def make(**options):
        for module in ("detection", "inference.predictor"):
            monkeypatch.setattr(f"ipd_cli.{module}.device_name", lambda name: name)
        return Predictor(device="cpu:0", **options)

    return make


@pytest.mark.parametrize(("int8", "least"), [(False, 0.9999), (True, 0.98)])
@pytest.mark.parametrize("size", [(640, 360), (90, 900)])
def test_the_exported_backbone_gives_the_features_of_torch(on_torch, int8, least, size):
    config = replace(NetworkConfig(), int8=int8)
    exported = OnnxExtractor(config, {})
    pixels = [exported.resize(Image.open(TWO_MEN).resize(size))]
    (found,), (expected,) = (
        exported.encode(pixels),
        TorchExtractor(config, {}, "cpu").encode(pixels),
    )
    for name in ("scene", "patches", "intermediate"):
        pair = torch.from_numpy(found[name]).float(), getattr(expected, name).float()
        assert torch.cosine_similarity(*pair, dim=-1).mean() > least


def test_both_backends_give_about_the_same_answers_also_in_a_batch(on_torch):
    photos = [TWO_MEN, STREET, Image.new("RGB", (1280, 720)), TWO_MEN, TWO_MEN]
    boxes = [None, None, None, TWO_FACES, TWO_FACES[:1]]
    expected = list(Predictor().predict(photos, boxes))
    predictor, passes = on_torch(batch_size=5), []
    backbone = predictor._rank.extractor.backbone.get()
    backbone.register_forward_pre_hook(lambda _, inputs: passes.append(len(inputs[0])))
    for found, other in zip(predictor.predict(photos, boxes), expected, strict=True):
        assert len(found.leads) == len(other.leads)
        np.testing.assert_allclose(np.sort(found.boxes[:2], 0), np.sort(other.boxes[:2], 0), atol=9)
        assert found.confidence == pytest.approx(other.confidence, abs=0.1)
    assert passes == [2, 1, 2]  # one for each shape, which the detector shares with the ranker
