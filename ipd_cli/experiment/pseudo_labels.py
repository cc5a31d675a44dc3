"""What a trained model makes of its unlabelled photos."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch

from ipd_cli.dataset.store import Record
from ipd_cli.model.batch import Batch
from ipd_cli.model.network import Point
from ipd_cli.progress import track
from ipd_cli.streams import batched
from ipd_cli.training.objective import effectiveness_weight, pseudo_important
from ipd_cli.training.scorers import scorer_for
from ipd_cli.training.train import Training


@dataclass(frozen=True)
class PseudoLabel:
    record: Record
    important: list[int]
    effectiveness: float


@torch.no_grad()
def pseudo_labels(training: Training, network: Point) -> Iterator[PseudoLabel]:
    """Each method's own scorer and rule, on all the people of every unlabelled photo."""
    config, steps = training.config, training.steps
    torch.manual_seed(config.seed)
    photos = track(
        zip(training.photos.unlabelled, steps.unlabelled, strict=True),
        "Pseudo-labelling",
        len(steps.unlabelled),
    )
    for number, some in enumerate(batched(photos, config.unlabelled_batch)):
        labelled = steps[number].to(network.device).sampled(config.k)
        batch = Batch.of([sample for _, sample in some]).to(network.device)
        scores = scorer_for(config, network, None, *labelled)(batch)
        if config.method == "ranks" and config.ranks:
            important = pseudo_important(scores, batch.mask, config.alpha)
        else:
            important = (scores > 0.5) & batch.mask
        weights = effectiveness_weight(scores, batch.mask).tolist()
        for (record, _), flags, weight in zip(some, important, weights, strict=True):
            yield PseudoLabel(record, flags.nonzero()[:, 0].tolist(), weight)
