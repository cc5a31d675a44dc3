"""What label files say of photos, and how that becomes boxes and leads on the upright photo."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ipd_cli import boxes as bx
from ipd_cli.boxes import SAME_PERSON_IOU, Boxes, Flags, Size, as_boxes
from ipd_cli.dataset.store import Skipped
from ipd_cli.errors import PhotoError
from ipd_cli.media.hashing import Stamp
from ipd_cli.media.image import Photo
from ipd_cli.types import Kind, Split

# How far from a box's centre a point may be, in half-sides: a click on the hair means the face.
REACH: dict[Kind, float] = {"faces": 1.5, "bodies": 1}


@dataclass(frozen=True, eq=False, slots=True)
class Label:
    boxes: Boxes | None = None
    important: Flags | None = None  # None: unlabelled
    split: Split | None = None  # None: the builder chooses
    leads_only: bool = False  # the boxes or points mark important people among those detected
    canvas: Size | None = None  # the size that the boxes were measured at; (1, 1) for fractions
    as_stored: bool = False  # they were measured before the EXIF orientation was applied
    # For a canvas with the shape of the photo as stored, before its EXIF orientation
    if_sideways: Literal["refuse", "turn the boxes", "turn the canvas"] = "refuse"
    stamp: Stamp | None = None  # of the photo that they were made for

    @property
    def needs_detector(self) -> bool:
        return self.boxes is None or self.leads_only

    def check_photo(self, photo: Photo, sha256: str) -> None:
        if self.stamp and not self.stamp.fits(sha256, photo):
            reason = "its boxes were made for another photo of this name, or another crop"
            raise PhotoError("The photo", reason)


@dataclass
class Labels:
    """A label file, by the photo names that it uses."""

    photos: dict[str, Label | Skipped] = field(default_factory=dict)
    skipped_rows: list[Skipped] = field(default_factory=list)
    folder: Path | None = None  # where the format keeps its photos
    elsewhere: dict[str, Path] = field(default_factory=dict)  # photos outside that folder


@dataclass(frozen=True, eq=False, slots=True)
class Candidate:
    """A photo that a source offers, before it has been opened."""

    name: str
    path: Path
    source: str
    label: Label = Label()


type Offered = list[Candidate | Skipped]


def label_of(name: str, boxes: Boxes, flags: Sequence[bool | None], rest: Label) -> Label | Skipped:
    """Beside a 1, a missing flag is a 0 that nobody bothered to type. Beside only 0s, who knows.

    A box that is listed twice is one person, who would otherwise compete with their own twin.
    """
    people: dict[tuple[float, ...], bool | None] = {}
    for box, flag in zip(map(tuple, boxes.tolist()), flags, strict=True):
        if {people.get(box), flag} == {True, False}:
            return Skipped(name, f"the box {list(box)} is listed twice, as 1 and as 0")
        people[box] = people.get(box) if flag is None else flag
    marks = set(people.values())
    if marks == {False, None}:
        return Skipped(name, "some of its people are marked 0, the rest are empty and none is 1")
    important = None if marks == {None} else np.array(list(map(bool, people.values())))
    return replace(rest, boxes=as_boxes(list(people)), important=important)


def by_class(important: Sequence[bool]) -> list[bool | None]:
    """A lead may also have a box of the ordinary class, which then denies nothing."""
    return [flag or (None if any(important) else False) for flag in important]


class MissedError(PhotoError):
    """The label is sound, but the detector has not found the people that it needs."""


def upright_boxes(label: Label, photo: Photo) -> Boxes | None:
    """The label's boxes in pixels of the upright photo."""
    size, orientation = photo.size, photo.orientation
    boxes, stored = label.boxes, (size[1], size[0]) if orientation in bx.SIDEWAYS else size
    if boxes is None:
        return None
    if label.canvas is None:
        return bx.turn_upright(boxes, stored, orientation) if label.as_stored else boxes
    if label.canvas == (1, 1) or _same_shape(label.canvas, size):
        return bx.rescale(boxes, label.canvas, size)
    if _same_shape(label.canvas, stored) and label.if_sideways == "turn the canvas":
        return bx.rescale(boxes, label.canvas[::-1], size)
    if _same_shape(label.canvas, stored) and label.if_sideways == "turn the boxes":
        return bx.turn_upright(bx.rescale(boxes, label.canvas, stored), stored, orientation)
    sizes = "it is {} x {} pixels, but was labelled at {} x {}".format(*size, *label.canvas)
    raise PhotoError("The photo", sizes)


def _same_shape(one: Size, other: Size) -> bool:
    return abs(one[0] * other[1] / (one[1] * other[0]) - 1) < 0.01


def apply_marks(marks: Boxes, people: Boxes, size: Size, kind: Kind) -> tuple[Boxes, bx.Flags]:
    """The detected people, then any whom only a drawn box shows; and which of them are marked."""
    pairs = match_marks(marks, people, kind)
    unmatched = np.delete(marks, list(pairs), axis=0)
    if len(points := unmatched[bx.areas(unmatched) == 0]):
        x, y = points[0, :2] / size
        reason = f"the label at x {x:.2f}, y {y:.2f} matches nobody that the detector found"
        raise MissedError("The photo", reason)
    important = np.isin(np.arange(len(people)), list(pairs.values()))
    return np.vstack([people, unmatched]), np.append(important, np.ones(len(unmatched), bool))


def match_marks(marks: Boxes, people: Boxes, kind: Kind) -> dict[int, int]:
    """Which detected person each point or box means, if any."""
    if (bx.areas(marks) > 0).any():
        return bx.match(bx.iou(marks, people), above=SAME_PERSON_IOU[kind])
    return bx.match(_nearness(marks, people, kind), above=0)


def _nearness(points: Boxes, people: Boxes, kind: Kind) -> NDArray[np.float64]:
    """(points, people): 1 at a person's centre, less further out, and 0 out of their reach."""
    offsets = abs(bx.centres(points)[:, None] - bx.centres(people)) / bx.sides(people) * 2
    return (offsets.max(axis=2) <= REACH[kind]) / (1 + np.linalg.norm(offsets, axis=2))
