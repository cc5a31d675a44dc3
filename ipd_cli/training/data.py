"""Which photos keep their labels, and which of them make up each step."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import Dataset as TorchDataset

from ipd_cli.dataset.duplicates import HELD_OUT, TRAINED_ON, drop_overlap, held_out_ids
from ipd_cli.dataset.store import Dataset, Record
from ipd_cli.errors import IpdError
from ipd_cli.media.hashing import sha256_of
from ipd_cli.model.batch import Batch, Sample
from ipd_cli.training.config import TrainConfig
from ipd_cli.training.sampling import sample_labelled


@dataclass(frozen=True)
class TrainSplit:
    labelled: list[Record]
    unlabelled: list[Record]
    val: list[Record]

    def roles(self) -> Iterator[tuple[str, Record]]:
        return ((role, record) for role, records in vars(self).items() for record in records)

    def digest(self) -> str:
        """Changes with anything that training could see."""
        return sha256_of(*((role, record.contents()) for role, record in self.roles()))


def split_for_training(
    datasets: Sequence[Dataset], ratio: float, seed: int, seen: Sequence[str] = ()
) -> TrainSplit:
    """A seeded share of each dataset keeps its labels; the other photos lose theirs here.

    The draw never looks at a label, and a smaller share is a subset of a larger one.
    """
    held_out = held_out_ids(datasets)
    labelled, unlabelled, val = [], [], []
    for dataset in datasets:
        shuffled = dataset.labelled("train")
        shuffled.sort(key=lambda record: sha256_of("share", seed, record.sha256))
        share = round(ratio * len(shuffled))
        hidden = [replace(record, important=None) for record in shuffled[share:]]
        photos = shuffled[:share] + hidden + dataset.unlabelled()
        photos = drop_overlap(photos, held_out, dataset, HELD_OUT)
        labelled += [record for record in photos if record.important is not None]
        unlabelled += [record for record in photos if record.important is None]
        val += drop_overlap(dataset.labelled("val"), seen, dataset, TRAINED_ON)
        if not any(record.has_lead for record in dataset.labelled("train")):
            raise IpdError(
                f"{dataset.folder} has no training photo with an important person. "
                "Label some and build it again with --labels."
            )
    if not any(record.has_lead for record in labelled):
        if ratio == 1:
            raise IpdError("Every training photo with a lead is also in val or test. Label others.")
        raise IpdError(f"A labelled ratio of {ratio} leaves no important person. Raise it.")
    if not any(record.has_ranking for record in val):
        raise IpdError(
            f"{datasets[0].folder} has no validation photo with an important person among others, "
            "on which to choose the model. Label more photos, or mark some as val in the split "
            "column."
        )
    return TrainSplit(labelled, unlabelled, val)


@dataclass(frozen=True)
class Step:
    labelled: Batch
    important: Tensor  # (B, N)
    unlabelled: Batch | None
    teacher_logits: Tensor | None  # of the unlabelled, from a frozen teacher

    def sampled(self, k: int) -> tuple[Batch, Tensor]:
        """K people of each labelled photo, and which of them are important."""
        picks = sample_labelled(self.important, self.labelled.mask, k)
        return self.labelled.pick(picks), self.important.gather(1, picks.places) & picks.mask


@dataclass(frozen=True)
class Steps(TorchDataset[Step]):
    """A step depends on its number alone, so that resuming needs no state of the loader's."""

    config: TrainConfig
    labelled: Sequence[Sample]
    important: Sequence[Tensor]
    unlabelled: Sequence[Sample]
    rank: int = 0
    world_size: int = 1
    teacher_logits: Sequence[Tensor] = ()

    def __getitem__(self, number: int) -> Step:
        config, step = self.config, number * self.world_size + self.rank
        labelled = batch_indices(step, config.labelled_batch, len(self.labelled), config.seed)
        unlabelled = batch_indices(step, config.unlabelled_batch, len(self.unlabelled), config.seed)
        taught = [self.teacher_logits[index] for index in unlabelled if self.teacher_logits]
        return Step(
            Batch.of([self.labelled[index] for index in labelled]),
            pad_sequence([self.important[index] for index in labelled], batch_first=True),
            Batch.of([self.unlabelled[index] for index in unlabelled]) if unlabelled else None,
            pad_sequence(taught, batch_first=True) if taught else None,
        )


def batch_indices(step: int, batch_size: int, size: int, seed: int) -> list[int]:
    """Steps go through `size` photos again and again, in a new order on each pass."""
    if not size:
        return []
    indices = []
    for position in range(step * batch_size, (step + 1) * batch_size):
        passes, offset = divmod(position, size)
        indices.append(int(_permutation(size, seed, passes)[offset]))
    return indices


@lru_cache(maxsize=4)
def _permutation(size: int, seed: int, passes: int) -> NDArray[np.int64]:
    return np.random.default_rng([seed, size, passes]).permutation(size)
