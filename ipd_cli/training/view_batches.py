"""Random views in batches. Those of a batch are stretched a little, to share one shape."""

import math
import os
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from ipd_cli.boxes import Size
from ipd_cli.model.backbone import FeatureMap, TorchExtractor
from ipd_cli.training.views import Example, View, random_view

SHAPES = (2, 3), (3, 4), (1, 1), (4, 3), (3, 2), (16, 9)
JITTER = 0.12  # of the log of a photo's shape, before the nearest one is taken
WORKERS = 6  # at most

type ViewBatch = tuple[list[View], Tensor]  # with (B, height, width, 3) bytes


class Plan(NamedTuple):
    examples: list[Example]
    shape: Size
    seed: float


def view_batches(
    examples: Sequence[Example], extractor: TorchExtractor, size: int, count: int, seed: int
) -> Iterator[ViewBatch]:
    """`count` batches of `size` views, with their pixels on the extractor's device."""
    plans = list(islice(_plans(examples, size, Random(seed)), count))
    on_gpu = extractor.device.type != "cpu"  # or the cores have enough to do
    workers = on_gpu * min(WORKERS, (os.cpu_count() or 1) - 1)
    pins = extractor.device.type == "cuda"  # on the loader's thread, rather than by `send`
    loader = DataLoader(_Drawn(plans, extractor), None, num_workers=workers, pin_memory=pins)
    for views, pixels in loader:
        yield views, pixels.to(extractor.device, non_blocking=pins)


def echoed(
    batches: Iterable[ViewBatch], extractor: TorchExtractor, echoes: int, kept: int, seed: int
) -> Iterator[tuple[list[View], FeatureMap]]:
    """Each batch's maps, and then those of `echoes` - 1 of the last `kept` batches.

    A frozen backbone's pass is most of the cost of a step, so its maps are used again (data
    echoing: Choi et al., 2019). A view's take a megabyte.
    """
    random, recent = Random(seed), deque[tuple[list[View], FeatureMap]](maxlen=kept)
    for views, pixels in batches:
        recent.append((views, extractor.backbone.get()(pixels).stored()))
        yield recent[-1]
        yield from random.choices(recent, k=echoes - 1)


def _plans(examples: Sequence[Example], size: int, random: Random) -> Iterator[Plan]:
    """Pass after pass through the examples. Each waits until there are enough of its shape."""
    waiting = defaultdict(list)
    while True:
        for example in random.sample(examples, len(examples)):
            shape = _nearest_shape(example.record.size, random.uniform(-JITTER, JITTER))
            waiting[shape].append(example)
            if len(waiting[shape]) == size:
                yield Plan(waiting.pop(shape), shape, random.random())


def _nearest_shape(size: Size, jitter: float) -> Size:
    wanted = math.log(size[0] / size[1]) + jitter
    return min(SHAPES, key=lambda shape: abs(math.log(shape[0] / shape[1]) - wanted))


@dataclass(frozen=True)
class _Drawn(Dataset[ViewBatch]):
    plans: list[Plan]
    extractor: TorchExtractor

    def __len__(self) -> int:
        return len(self.plans)

    def __getitem__(self, index: int) -> ViewBatch:
        examples, shape, seed = self.plans[index]
        random = Random(seed)
        drawn = [random_view(example, shape[0] / shape[1], random) for example in examples]
        pixels = [self.extractor.resize(image, shape) for image, _ in drawn]
        return [view for _, view in drawn], torch.from_numpy(np.stack(pixels))
