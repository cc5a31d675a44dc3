"""Photos a second that each loader delivers with the network stubbed out: a GPU's ceiling.

python -m benchmarks.loaders DATASET
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from unittest.mock import patch

import torch

from ipd_cli.dataset.features import SampleLoader
from ipd_cli.dataset.store import Record, read_datasets
from ipd_cli.model.backbone import TorchExtractor, backbone_shape, example_map
from ipd_cli.model.config import NetworkConfig
from ipd_cli.model.extractor import OnnxExtractor
from ipd_cli.model.people import People
from ipd_cli.training.config import PRESETS
from ipd_cli.training.data import Steps
from ipd_cli.training.view_batches import view_batches
from ipd_cli.training.views import Example

CPU = torch.device("cpu")
FAST = NetworkConfig()
PHOTOS = 384


def pooled(records: list[Record]) -> int:
    blank = {name: part.numpy() for name, part in example_map(FAST)._asdict().items()}
    with (
        patch.object(OnnxExtractor, "encode", lambda _, pixels: [blank] * len(pixels)),
        patch.object(OnnxExtractor, "patch", backbone_shape(FAST.backbone).patch),
    ):
        return len(SampleLoader(FAST, CPU)(records))


def steps_of(preset: str, records: list[Record], count: int) -> Callable[[], int]:
    config = PRESETS[preset]
    samples = SampleLoader(config.network, CPU)(records)
    steps = Steps(config, samples, [torch.tensor(r.important) for r in records], samples)

    def draw() -> int:
        for number in range(count):
            steps[number].sampled(config.k)
        return count * (config.labelled_batch + config.unlabelled_batch)

    return draw


def views(records: list[Record]) -> int:
    examples = [Example(record, People.of(record.boxes, record.kind)) for record in records]
    batches = view_batches(
        examples, TorchExtractor(FAST, {}, "cpu"), 24, len(records) // 24, seed=0
    )
    return sum(len(pixels) for _, pixels in batches)


def report(name: str, work: Callable[[], int]) -> None:
    started, spent = time.perf_counter(), time.process_time()
    photos = work()
    seconds, core_seconds = time.perf_counter() - started, time.process_time() - spent
    print(f"{name}: {photos / seconds:.0f} photos/s, {photos / core_seconds:.0f} per core")


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the loaders without a network.")
    parser.add_argument("dataset")
    records = read_datasets([parser.parse_args().dataset])[0].labelled("train")[:PHOTOS]
    with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, IPD_CACHE_DIR=cache):
        backbone_shape(FAST.backbone)  # imports timm
        report("fast, files to pooled people", partial(pooled, records))
        report("fast, cached maps to pooled people", partial(pooled, records))
        report("fast, training steps", steps_of("fast", records, 500))
        report("paper, training steps", steps_of("paper", records, 128))
        report("detector, random views", partial(views, records))


if __name__ == "__main__":
    main()
