"""Checks the GPU path: agreement with the CPU, and speed, for both presets and the detector.

Weights are random and the photos are drawn, so nothing is downloaded.

    python -m benchmarks.gpu [--device cuda:1]
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import timm
import torch
from torch import Tensor

from ipd_cli.dataset.build import build_dataset
from ipd_cli.dataset.features import SampleLoader
from ipd_cli.dataset.recipes import Recipe
from ipd_cli.dataset.store import Dataset, Record
from ipd_cli.detection.people_head import Guesses, PeopleHead
from ipd_cli.inference.torch_backend import TorchBackend
from ipd_cli.model.backbone import TorchExtractor
from ipd_cli.model.checkpoint import Card, Model
from ipd_cli.model.config import NetworkConfig
from ipd_cli.model.network import as_weights, new_network
from ipd_cli.model.people import People
from ipd_cli.training.config import PRESETS
from ipd_cli.training.train import Training
from ipd_cli.utils.device import choose_device

TOLERANCE = 0.1  # of an output's spread; bfloat16 keeps two to three digits at each layer
PHOTOS = 4
CPU = torch.device("cpu")


def random_weights(name: str, _: torch.nn.Module) -> dict[str, Tensor]:
    """timm starts residual branches near 0 and attention even, which would hide faults in them."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        weights = timm.create_model(name, num_classes=0).state_dict()
    for key, values in weights.items():
        if key.endswith(("gamma", "weight")) and values.max() < 0.001:
            values.fill_(0.3)
        elif key.endswith("qkv.weight"):
            values *= 3
    return weights


@contextmanager
def random_backbones(cache: Path) -> Iterator[None]:
    with (
        patch.dict(os.environ, IPD_CACHE_DIR=str(cache)),
        patch("ipd_cli.model.backbone.timm_weights", random_weights),
        patch("ipd_cli.model.crop_encoder.timm_weights", random_weights),
    ):
        yield


def ranker_outputs(config: NetworkConfig, records: list[Record], device: torch.device) -> Tensor:
    torch.manual_seed(0)
    model = Model(Path(), Card(config, []), as_weights(new_network(config, CPU).state_dict()), {})
    photos = [(record.open(), People.of(record.boxes, record.kind)) for record in records]
    logits = TorchBackend(model, "faces", str(device)).logits(photos)
    return torch.from_numpy(np.concatenate(list(logits)))


@torch.no_grad()
def detector_outputs(record: Record, device: torch.device) -> dict[str, Tensor]:
    """Every cell is refined, since rounding would change which ones are proposed."""
    extractor = TorchExtractor(NetworkConfig(), {}, str(device))
    features = extractor.backbone.get()(
        torch.tensor(extractor.resize(record.open().image)[None], device=device)
    )
    torch.manual_seed(0)
    head = PeopleHead(features.patches.shape[3])
    head.corrections.reset_parameters()
    grid, cells = head.to(device)(features)
    refined, facing = head.refine(grid, Guesses(*(part.flatten(1, 2) for part in cells)))
    return {
        "backbone patches": features.patches,
        "backbone attention": features.attention,
        "detector cells": cells.logits,
        "detector confidence": refined.logits,
        "detector facing": facing,
        "detector corrections": refined.bodies - cells.bodies.flatten(1, 2),
    }


def outputs(records: list[Record], device: torch.device) -> dict[str, Tensor]:
    rankers = {name: ranker_outputs(one.network, records, device) for name, one in PRESETS.items()}
    return detector_outputs(records[0], device) | rankers


def errors(found: dict[str, Tensor], reference: dict[str, Tensor]) -> dict[str, float]:
    """The root mean square of each difference, over the reference's standard deviation."""
    return {
        name: float((found[name].cpu() - values).square().mean().sqrt() / values.std())
        for name, values in reference.items()
    }


def steps_per_second(preset: str, dataset: Dataset, device: str, steps: int, out: Path) -> float:
    config = replace(PRESETS[preset], epochs=2, steps_per_epoch=steps)
    return steps / Training(config, [dataset], device).run(out / preset)[-1]["seconds"]


def photos_per_second(records: list[Record], device: torch.device) -> float:
    """From their files to pooled people."""
    loader = SampleLoader(NetworkConfig(), device)
    loader(records[:PHOTOS])
    started = time.perf_counter()
    return len(loader(records[PHOTOS:])) / (time.perf_counter() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description="Check the GPU path.")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--steps", type=int, default=100, help="in each of two epochs")
    arguments = parser.parse_args()
    device = choose_device(arguments.device)
    if device.type == "cpu" and arguments.device == "auto":
        sys.exit("PyTorch finds no GPU. To try this check itself, add --device cpu --steps 2.")
    print(torch.cuda.get_device_name(device) if device.type == "cuda" else device)
    with tempfile.TemporaryDirectory() as temporary, random_backbones(Path(temporary)):
        folder, steps = Path(temporary), arguments.steps
        dataset = build_dataset("demo", Recipe("faces", synthetic=40), folder / "demo")
        records = dataset.records[:PHOTOS]
        differences = errors(outputs(records, device), outputs(records, CPU))
        for name, error in differences.items():
            print(f"{name}: differs from the CPU's by {error:.3f} of its spread")
        print(f"encoding: {photos_per_second(dataset.records, device):.0f} photos/s")
        for preset in PRESETS:
            rate = steps_per_second(preset, dataset, str(device), steps, folder)
            print(f"{preset}: {rate:.1f} steps/s, with validation")
    if not all(error <= TOLERANCE for error in differences.values()):
        sys.exit(f"The outputs differ from the CPU's by more than {TOLERANCE}.")


if __name__ == "__main__":
    main()
