"""Checks the GPU path: agreement with the CPU, and speed, for both presets.

Weights are random and the photos are drawn, so nothing is downloaded.

    python -m benchmarks.gpu [--device cuda:1]
"""

import argparse
import os
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import timm
import torch

from ipd_cli.dataset.build import build_dataset
from ipd_cli.dataset.recipes import Recipe
from ipd_cli.dataset.store import Dataset
from ipd_cli.inference.preprocess import Preprocessor
from ipd_cli.media.image import open_photo
from ipd_cli.model.checkpoint import load_model
from ipd_cli.model.network import predict_logits
from ipd_cli.model.people import People
from ipd_cli.training.config import PRESETS
from ipd_cli.training.train import Training
from ipd_cli.utils.device import choose_device

TOLERANCE = 0.02  # in importance score; bfloat16 keeps two to three digits
PHOTOS = 8


def random_weights(name: str, _: torch.nn.Module) -> dict[str, torch.Tensor]:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return timm.create_model(name, num_classes=0).state_dict()


def rank(run: Path, dataset: Dataset, device: torch.device) -> tuple[np.ndarray, float]:
    """The scores of a few photos' people, and photos per second, decoding aside."""
    model = load_model(run, device)
    preprocess = Preprocessor(model.card.network, device)
    photos = [(open_photo(r.path), People.of(r.boxes, "faces")) for r in dataset.records[:PHOTOS]]
    for _ in range(2):  # the first pass warms up
        started = time.perf_counter()
        samples = preprocess([(replace(photo, feature_maps={}), b) for photo, b in photos], "faces")
        logits = np.concatenate(list(predict_logits(model.network, samples)))
    return 1 / (1 + np.exp(-logits)), PHOTOS / (time.perf_counter() - started)


def check(preset: str, dataset: Dataset, device: torch.device, steps: int, folder: Path) -> bool:
    config = replace(PRESETS[preset], epochs=2, steps_per_epoch=steps)
    warm = Training(config, [dataset], str(device)).run(folder / preset)[-1]
    scores, photos_per_second = rank(folder / preset, dataset, device)
    difference = abs(scores - rank(folder / preset, dataset, torch.device("cpu"))[0]).max()
    print(
        f"{preset:5}  {steps / warm['seconds']:7.2f} steps/s with validation  "
        f"{photos_per_second:7.1f} photos/s ranked  scores within {difference:.4f} of the CPU's"
    )
    return bool(difference <= TOLERANCE)


def main() -> None:
    parser = argparse.ArgumentParser(description="Check the GPU path.")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--steps", type=int, default=100, help="in each of two epochs")
    arguments = parser.parse_args()
    device = choose_device(arguments.device)
    if device.type == "cpu" and arguments.device == "auto":
        sys.exit("PyTorch finds no GPU. To try this check itself, add --device cpu --steps 2.")
    print(torch.cuda.get_device_name(device) if device.type == "cuda" else device)
    with (
        tempfile.TemporaryDirectory() as temporary,
        patch.dict(
            os.environ, IPD_CACHE_DIR=temporary
        ),  # keeps random features out of the real one
        patch("ipd_cli.model.backbone.timm_weights", random_weights),
        patch("ipd_cli.model.crop_encoder.timm_weights", random_weights),
    ):
        folder = Path(temporary)
        dataset = build_dataset("demo", Recipe("faces", synthetic=40), folder / "demo")
        agree = [check(preset, dataset, device, arguments.steps, folder) for preset in PRESETS]
    if not all(agree):
        sys.exit(f"Scores differ from the CPU's by more than {TOLERANCE}.")


if __name__ == "__main__":
    main()
