"""What sources and label files hand to the builder: photos on offer, and what is known of them."""

from dataclasses import dataclass, field
from pathlib import Path

from ipd_cli.boxes import Boxes, Flags
from ipd_cli.dataset.store import Skipped, Split


@dataclass(frozen=True, eq=False, slots=True)
class Label:
    boxes: Boxes | None = None  # None: the detector finds the people
    important: Flags | None = None  # None: unlabelled
    split: Split | None = None  # None: the builder chooses


@dataclass
class Labels:
    """A label file, by the photo names that it uses."""

    photos: dict[str, Label | Skipped] = field(default_factory=dict)
    skipped_rows: list[Skipped] = field(default_factory=list)


@dataclass(frozen=True, eq=False, slots=True)
class Candidate:
    name: str
    path: Path
    source: str
    label: Label = Label()
