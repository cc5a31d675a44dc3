"""The whole network: encode people and scenes, relate the people, classify each."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import batched
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ipd_cli.boxes import Scores
from ipd_cli.errors import device_errors
from ipd_cli.model.batch import Batch, Sample, padded
from ipd_cli.model.checkpoint import Model, Weights
from ipd_cli.model.config import NetworkConfig
from ipd_cli.model.crop_encoder import CropEncoder
from ipd_cli.model.pooled_encoder import PooledEncoder
from ipd_cli.model.relation import SIZE_CLASSES, RelationBlock, in_size_classes


class Point(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.encoder = PooledEncoder(config) if config.encoder == "pooled" else CropEncoder(config)
        blocks = [RelationBlock(config.width, config.heads) for _ in range(config.blocks)]
        self.relations = nn.ModuleList(blocks)
        self.classifier = _classifier(config)
        self.skips_padding = False  # saves work in training, but torch.export cannot trace it

    def forward(self, batch: Batch) -> Tensor:
        """(B, N) logits of "important", 0 at padding. Their sigmoid is the paper's z+."""
        if self.skips_padding:
            unimportant, important = self.classifier(self.relate(batch)).unbind(dim=1)
            return padded(important - unimportant, batch.mask)
        people, scenes = self.encoder(batch)  # (P, width), (B, width)
        people = F.embedding(batch.rows, people)  # indexing, but with a repeatable gradient
        for block in self.relations:
            people = block(people, scenes, batch.mask)
        unimportant, important = self.classifier(people.flatten(0, 1)).unbind(dim=1)
        return (important - unimportant).view_as(batch.mask).masked_fill(~batch.mask, 0)

    def relate(self, batch: Batch) -> Tensor:
        """Features of each person among the others: a row for each true place of the mask."""
        people, scenes = self.encoder(batch)
        people, counts = F.embedding(batch.rows[batch.mask], people), batch.mask.sum(1).tolist()
        for block in self.relations:
            people = in_size_classes(block, people, scenes, counts)
        return people

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Without dropout, augmentation or gradients, until the block ends."""
        was_training = self.training
        try:
            with torch.no_grad():
                self.eval()
                yield
        finally:
            self.train(was_training)

    def train(self, mode: bool = True) -> Self:
        """Batch-norm statistics stay frozen, so nobody's features depend on the batch."""
        super().train(mode)
        for module in self.modules():
            if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d):
                module.eval()
        return self


def new_network(
    config: NetworkConfig, device: torch.device, weights: Weights | None = None
) -> Point:
    """With a copy of the given weights, or else ready to be trained."""
    with torch.device("meta" if weights else "cpu"):
        network = Point(config)
    if weights:
        network.to_empty(device=device).load_state_dict(as_tensors(weights))
    elif isinstance(network.encoder, CropEncoder):
        network.encoder.load_pretrained()
    return network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


@device_errors()
def network_of(model: Model, device: torch.device) -> Point:
    return new_network(model.card.network, device, model.weights).eval()


def as_tensors(weights: Weights) -> dict[str, Tensor]:
    return {name: torch.tensor(weight) for name, weight in weights.items()}


def as_weights(tensors: Mapping[str, Tensor]) -> Weights:
    return {name: one.detach().cpu().contiguous().numpy() for name, one in tensors.items()}


def _classifier(config: NetworkConfig) -> nn.Sequential:
    first, last = nn.Linear(config.width, config.hidden), nn.Linear(config.hidden, 2)
    if config.norm == "batch":
        return nn.Sequential(first, nn.BatchNorm1d(config.hidden), last)
    return nn.Sequential(nn.LayerNorm(config.width), first, nn.GELU(), last)


def predict_logits(network: Point, samples: Iterable[Sample]) -> Iterator[Scores]:
    """The logits of each photo's people. Rank on these: saturated probabilities tie."""
    for some in batched(samples, network.encoder.batch_size):
        has_crowd = max(len(sample.people) for sample in some) > SIZE_CLASSES[-1]
        if has_crowd and len(some) > 1 and not network.skips_padding:
            for sample in some:  # or each would be padded to the crowd's N x N pairs
                yield from predict_logits(network, [sample])
            continue
        with network.evaluating():
            logits = network(Batch.of(some).to(network.device)).cpu().double().numpy()
        yield from (row[: len(sample.people)] for row, sample in zip(logits, some, strict=True))
