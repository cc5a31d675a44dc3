"""Which photos keep their labels, and which of them make up each step."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import Dataset as TorchDataset

from ipd_cli.dataset.store import Dataset, Record
from ipd_cli.digests import digest_of
from ipd_cli.errors import IpdError
from ipd_cli.evaluation.seen import HELD_OUT, TRAINED_ON, held_out_marks, without
from ipd_cli.model.batch import Batch, Sample
from ipd_cli.model.checkpoint import Card
from ipd_cli.training.config import TrainConfig
from ipd_cli.training.sampling import sample_labelled


@dataclass(frozen=True)
class Division:
    labelled: list[Record]
    unlabelled: list[Record]
    val: list[Record]

    def roles(self) -> Iterator[tuple[str, Record]]:
        return ((role, record) for role, records in vars(self).items() for record in records)

    def digest(self) -> str:
        """Changes with anything that training could see."""
        return digest_of(*((role, record.contents()) for role, record in self.roles()))


def divide(
    datasets: Sequence[Dataset], ratio: float, seed: int, parent: Card | None = None
) -> Division:
    """A seeded share of each dataset keeps its labels; the other photos lose theirs here.

    The draw never looks at a label, and a smaller share is a subset of a larger one.
    """
    held_out = held_out_marks(datasets)
    labelled, unlabelled, val = [], [], []
    for dataset in datasets:
        shuffled = sorted(
            dataset.labelled("train"), key=lambda r: digest_of("share", seed, r.digest)
        )
        share = round(ratio * len(shuffled))
        hidden = [replace(record, important=None) for record in shuffled[share:]]
        photos = without(
            shuffled[:share] + hidden + dataset.unlabelled(), held_out, dataset, HELD_OUT
        )
        labelled += [record for record in photos if record.important is not None]
        unlabelled += [record for record in photos if record.important is None]
        val += without(dataset.labelled("val"), parent.seen if parent else (), dataset, TRAINED_ON)

    for dataset in datasets:
        if not any(record.has_lead for record in dataset.labelled("train")):
            raise IpdError(
                f"{dataset.folder} has no training photo with an important person. "
                "Label some and build it again with --labels."
            )
    if not any(record.has_lead for record in labelled):
        if ratio == 1:
            raise IpdError("Every training photo with a lead is also in val or test. Label others.")
        raise IpdError(
            f"A labelled ratio of {ratio} leaves no important person to learn. Raise it."
        )
    if not any(record.has_lead for record in val):
        raise IpdError(
            f"{datasets[0].folder} has no validation photo with an important person, on which to "
            "choose the model. Label more photos, or mark some as val in the split column."
        )
    return Division(labelled, unlabelled, val)


@dataclass(frozen=True)
class Step:
    labelled: Batch
    important: Tensor  # (B, N)
    unlabelled: Batch | None

    def sampled(self, k: int) -> tuple[Batch, Tensor]:
        """K people of each labelled photo, and which of them are important."""
        picks = sample_labelled(self.important, self.labelled.mask, k)
        return self.labelled.pick(picks), self.important.gather(1, picks.places) & picks.mask

    def to(self, device: torch.device) -> "Step":
        unlabelled = self.unlabelled.to(device) if self.unlabelled else None
        return Step(self.labelled.to(device), self.important.to(device), unlabelled)


@dataclass(frozen=True)
class Steps(TorchDataset[Step]):
    """Photos are dealt from endless shuffles. A step depends on its number alone, not on state."""

    config: TrainConfig
    labelled: Sequence[Sample]
    important: Sequence[Tensor]
    unlabelled: Sequence[Sample]
    process: int = 0
    processes: int = 1

    def __getitem__(self, number: int) -> Step:
        labelled = self._deal(number, self.config.labelled_batch, len(self.labelled))
        unlabelled = self._deal(number, self.config.unlabelled_batch, len(self.unlabelled))
        return Step(
            Batch.of([self.labelled[index] for index in labelled]),
            pad_sequence([self.important[index] for index in labelled], batch_first=True),
            Batch.of([self.unlabelled[index] for index in unlabelled]) if unlabelled else None,
        )

    def _deal(self, number: int, hand: int, deck: int) -> list[int]:
        start = (number * self.processes + self.process) * hand
        cards = range(start, start + hand) if deck else ()
        return [int(_shuffle(self.config.seed, deck, card // deck)[card % deck]) for card in cards]


@lru_cache(maxsize=4)
def _shuffle(seed: int, deck: int, turn: int) -> NDArray[np.int64]:
    return np.random.default_rng([seed, deck, turn]).permutation(deck)
