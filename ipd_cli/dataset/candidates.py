"""What sources and label files hand to the builder: photos on offer, and what is known of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Literal

import numpy as np

from ipd_cli.boxes import Boxes, Flags, Size, as_boxes
from ipd_cli.choices import Split
from ipd_cli.dataset.stamp import Stamp
from ipd_cli.dataset.store import Skipped
from ipd_cli.videos import is_video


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


@dataclass
class Labels:
    """A label file, by the photo names that it uses."""

    photos: dict[str, Label | Skipped] = field(default_factory=dict)
    skipped_rows: list[Skipped] = field(default_factory=list)
    folder: Path | None = None  # where the format keeps its photos
    elsewhere: dict[str, Path] = field(default_factory=dict)  # photos outside that folder


@dataclass(frozen=True, eq=False, slots=True)
class Candidate:
    name: str
    path: Path
    source: str
    label: Label = Label()

    @property
    def video(self) -> str:
        """The video that this is a frame of, by the way that frames are named; or nothing."""
        parent = PurePosixPath(self.name).parent
        return str(parent) if is_video(parent) else ""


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
