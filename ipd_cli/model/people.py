"""The people in one photo, as detectors find them and the ranker takes them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ipd_cli.boxes import Boxes, Flags, Scores, as_boxes
from ipd_cli.types import Kind


@dataclass(frozen=True, eq=False)
class People:
    """A row per person in each array, which is NaN where that is not known."""

    heads: Boxes  # the face, or the head where the face is hidden
    bodies: Boxes
    facing: Scores  # the chance that the face shows
    confidences: Scores  # that this is a person at all

    @classmethod
    def of(cls, boxes: ArrayLike, kind: Kind, confidences: ArrayLike = 1) -> Self:
        """From boxes of one kind."""
        known = as_boxes(boxes)
        unknown, ones = np.full_like(known, np.nan), np.ones(len(known))
        sureness = ones * np.asarray(confidences, np.float64)
        if kind == "faces":
            return cls(known, unknown, ones, sureness)
        return cls(unknown, known, ones * np.nan, sureness)

    @classmethod
    def from_rows(cls, rows: NDArray[np.float64]) -> Self:
        rows = rows.reshape(-1, 10)
        return cls(rows[:, :4], rows[:, 4:8], rows[:, 8], rows[:, 9])

    def as_rows(self) -> NDArray[np.float64]:
        return np.column_stack([self.heads, self.bodies, self.facing, self.confidences])

    def __len__(self) -> int:
        return len(self.confidences)

    def __getitem__(self, which: Flags | NDArray[np.intp]) -> Self:
        return self.from_rows(self.as_rows()[which])

    def boxes(self, kind: Kind) -> Boxes:
        return self.heads if kind == "faces" else self.bodies

    def only(self, kind: Kind) -> Self:
        """Without the boxes of the other kind."""
        return self.of(self.boxes(kind), kind, self.confidences)

    def known(self, kind: Kind) -> Flags:
        """Who has a box of this kind."""
        return ~np.isnan(self.boxes(kind)[:, 0])

    @property
    def faces(self) -> Boxes:
        return np.where(self.facing[:, None] > 0.5, self.heads, np.nan)

    def map_boxes(self, change: Callable[[Boxes], Boxes]) -> Self:
        return replace(self, heads=change(self.heads), bodies=change(self.bodies))
