"""people.csv: a row per person, with the columns image, x1, y1, x2, y2, important and split."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ipd_cli.boxes import as_boxes, sides
from ipd_cli.dataset.candidates import Label, Labels
from ipd_cli.dataset.store import CORNERS, Skipped, Split
from ipd_cli.errors import IpdError
from ipd_cli.tables import CellError, Row, read_table

SPLIT_NAMES: dict[str, Split | None] = {
    "": None,
    **dict.fromkeys(("train", "training", "unlabelled", "unlabeled"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


@dataclass(frozen=True, slots=True)
class _Person:
    line: int
    box: tuple[float, ...]
    important: bool | None
    split: Split | None


def read_people_csv(path: Path) -> Labels:
    labels = Labels()
    people: defaultdict[str, list[_Person]] = defaultdict(list)
    for row in read_table(path, ("image", *CORNERS)).rows:
        name = row.text("image")
        if not name:
            labels.skipped_rows.append(Skipped(row.place, "the row names no photo"))
            continue
        try:
            people[name].append(_person(row))
        except CellError as error:  # without this person, the photo's label could be wrong
            labels.photos[name] = Skipped(name, str(error))
    _check_box_convention(path, [person for rows in people.values() for person in rows])
    for name, rows in people.items():
        labels.photos.setdefault(name, _label(name, rows))
    return labels


def _person(row: Row) -> _Person:
    split = row.text("split").lower()
    if split not in SPLIT_NAMES:
        raise row.error("split", "should be train, val, test or empty")
    box = tuple(row.number(corner) for corner in CORNERS)
    return _Person(row.line, box, row.flag("important"), SPLIT_NAMES[split])


def _check_box_convention(path: Path, people: list[_Person]) -> None:
    """Other conventions give plausible boxes in some rows, so the file is judged as a whole."""
    boxes = as_boxes([person.box for person in people])
    if len(boxes) and boxes.max() < 2:
        raise IpdError(f"{path}: the boxes look like fractions of the photo. Give them in pixels.")
    backwards = (sides(boxes) < 0).any(axis=1)
    if backwards.sum() > len(boxes) / 5:
        raise IpdError(
            f"{path}, line {people[backwards.argmax()].line}: the box ends before it starts, as "
            "if it were x, y, width, height. Give the corners: x2 = x + width, y2 = y + height."
        )


def _label(name: str, people: list[_Person]) -> Label | Skipped:
    splits = {person.split for person in people if person.split}
    if len(splits) > 1:
        return Skipped(name, f"its rows name several splits: {', '.join(sorted(splits))}")
    flags = {person.important for person in people}
    if flags == {False, None}:
        return Skipped(name, "some of its people are marked 0, the rest are empty and none is 1")
    # Beside a 1, an empty cell is a 0 that nobody bothered to type.
    important = None if flags == {None} else np.array([bool(p.important) for p in people])
    return Label(as_boxes([person.box for person in people]), important, min(splits, default=None))
