"""What sources and label files hand to the builder: photos on offer, and what is known of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

import numpy as np

from ipd_cli.boxes import Boxes, Flags, Size
from ipd_cli.choices import Split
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

    @property
    def needs_detector(self) -> bool:
        return self.boxes is None or self.leads_only


@dataclass
class Labels:
    """A label file, by the photo names that it uses."""

    photos: dict[str, Label | Skipped] = field(default_factory=dict)
    skipped_rows: list[Skipped] = field(default_factory=list)
    folder: Path | None = None  # where the format keeps its photos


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
    """Beside a 1, a missing flag is a 0 that nobody bothered to type. Beside only 0s, who knows."""
    if set(flags) == {False, None}:
        return Skipped(name, "some of its people are marked 0, the rest are empty and none is 1")
    important = None if set(flags) == {None} else np.array([bool(flag) for flag in flags])
    return replace(rest, boxes=boxes, important=important)
