"""Photos as the network takes them. B counts photos, N places in a photo, and P people in all."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ipd_cli.utils.device import send


class Sample(NamedTuple):
    """One photo. What the two tensors hold is agreed between the preprocessor and the encoder."""

    scene: Tensor
    people: Tensor  # a row per person


class Picks(NamedTuple):
    """Some people of each photo, by their places; one person may be picked twice."""

    places: Tensor  # (B, K)
    mask: Tensor  # (B, K), false at padding


class Batch(NamedTuple):
    """People are stored once each, without padding, so encoders do no work that is thrown away."""

    scenes: list[Tensor]  # B
    people: Tensor  # (P, ...)
    owners: Tensor  # (P,), the photo of each person
    rows: Tensor  # (B, N), the row of `people` at each place
    mask: Tensor  # (B, N), false at padding

    @classmethod
    def of(cls, samples: Sequence[Sample]) -> Batch:
        counts = torch.tensor([len(sample.people) for sample in samples])
        mask = torch.arange(int(counts.max())) < counts[:, None]
        people = torch.cat([sample.people for sample in samples])
        rows = padded(torch.arange(len(people)), mask)
        return cls([s.scene for s in samples], people, torch.repeat_interleave(counts), rows, mask)

    @classmethod
    def of_one(cls, sample: Sample) -> Batch:
        """The same for one photo, in a way that leaves its number of people open in an export."""
        rows = torch.arange(sample.people.shape[0])
        return cls(
            [sample.scene], sample.people, torch.zeros_like(rows), rows[None], rows[None] >= 0
        )

    def pick(self, picks: Picks) -> Batch:
        """The same photos with only the picked people: the paper's sub-graph."""
        used, rows = self.rows.gather(1, picks.places)[picks.mask].unique(return_inverse=True)
        rows = padded(rows, picks.mask)
        return Batch(self.scenes, self.people[used], self.owners[used], rows, picks.mask)

    def to(self, device: torch.device) -> Batch:
        tensors = self.people, self.owners, self.rows, self.mask
        return Batch([send(s, device) for s in self.scenes], *(send(t, device) for t in tensors))


def padded(values: Tensor, mask: Tensor) -> Tensor:
    """A value for each true place of the mask, and 0 elsewhere."""
    return values.new_zeros(mask.shape).masked_scatter(mask, values)
