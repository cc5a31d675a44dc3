"""Tables with a row per person: a photo, a box or a point, `important` and `split`."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ipd_cli.boxes import CORNERS, as_boxes, convention_fault
from ipd_cli.dataset.formats.naming import SPLIT_NAMES
from ipd_cli.dataset.labels import Label, Labels, label_of
from ipd_cli.dataset.store import Skipped
from ipd_cli.errors import IpdError
from ipd_cli.media.hashing import Stamp
from ipd_cli.types import Split
from ipd_cli.utils.tables import CellError, Row, Table, read_table

POINT = ("x", "y")
POSITIONS = *CORNERS, *POINT
NEAR_MISSES = {
    "important": r".*importan.*|(is.?)?(lead|vip)",
    "split": r"(sub)?set|partition|splits|data.?split",
}


@dataclass(frozen=True, slots=True)
class _Person:
    line: int
    box: tuple[float, ...]  # a point is a box without area; () if the row has neither
    important: bool | None
    split: Split | None
    stamp: Stamp | None


def read_people_csv(path: Path) -> Labels:
    table = read_table(path, ("image",), POSITIONS)
    if not _position_columns(table):
        raise IpdError(f"{path} needs the columns x1, y1, x2, y2 for boxes, or x, y for points.")
    return labels_from_table(table, "image")


def labels_from_table(table: Table, key: str) -> Labels:
    columns = _position_columns(table)
    if columns:
        _check_near_misses(table)
    labels, nameless = Labels(), []
    people: defaultdict[str, list[_Person]] = defaultdict(list)
    for row in table.rows:
        name = row.text(key)
        if not name:
            labels.skipped_rows.append(Skipped(row.place, f"the row has no {key}", "row"))
            if any(map(row.text, columns)):
                nameless.append(row)
            continue
        try:
            people[name].append(_person(row, columns))
        except CellError as error:  # without this person, the photo's label could be wrong
            labels.photos[name] = Skipped(name, str(error))

    placed = [person for rows in people.values() for person in rows if person.box]
    if len(nameless) > max(2, len(placed) / 4):
        raise IpdError(
            f"{nameless[0].place}: this and {len(nameless) - 1} more people have no {key}, as if "
            f"cells had been merged. Write the {key} in every row."
        )
    for row in nameless:
        if _may_be_a_lead(row, columns):  # their photo would seem to have none
            raise IpdError(f"{row.place}: a lead has no {key}. Write it in, or delete the row.")
    if columns == CORNERS and (fault := convention_fault(as_boxes([p.box for p in placed]))):
        raise IpdError(f"{table.path}, line {placed[fault[0]].line}: {fault[1]}.")
    leads_only = columns != CORNERS or all(p.important and not p.stamp for p in placed)
    for name, rows in people.items():
        labels.photos.setdefault(name, _label(name, rows, leads_only, columns == POINT))
    return labels


def _position_columns(table: Table) -> tuple[str, ...]:
    if set(CORNERS) <= set(table.columns):
        return CORNERS
    if not set(POINT) <= set(table.columns):
        return ()
    if {"w", "h"} <= set(table.columns) or {"width", "height"} <= set(table.columns):
        raise IpdError(
            f"{table.path}: x and y beside a width and height could be a corner, a centre or a "
            "point. Give boxes as x1, y1, x2, y2, or points as x, y alone."
        )
    return POINT


def _check_near_misses(table: Table) -> None:
    """To pass over such a column would lose the labels or the splits without a word."""
    for wanted, pattern in NEAR_MISSES.items():
        near = [column for column in table.columns if re.fullmatch(pattern, column)]
        if near and wanted not in table.columns:
            raise IpdError(
                f"{table.path} has a column {near[0]}, but none named {wanted}. "
                "Rename it if that is what it means, and otherwise remove it."
            )


def _person(row: Row, columns: tuple[str, ...]) -> _Person:
    if row.word("split") not in ("", *SPLIT_NAMES):
        raise row.error("split", "should be train, val, test or empty")
    box = tuple(map(row.number, columns)) if any(map(row.text, columns)) else ()
    important = row.flag("important")
    if box and columns == POINT:
        if not all(0 <= value <= 1 for value in box):
            raise row.error("x", f"and y {row.text('y')!r} should be fractions of the photo")
        box, important = box * 2, important is not False  # a click means "this one"
    if important and not box:
        raise row.error("important", "needs a box or a point to say who")
    if not box and any(map(row.text, POINT)) and columns == CORNERS:
        raise row.error("x", "is a point, but this file marks people with boxes")
    stamp = Stamp.parse(row.text("stamp"))
    return _Person(row.line, box, important, SPLIT_NAMES.get(row.word("split")), stamp)


def _may_be_a_lead(row: Row, columns: tuple[str, ...]) -> bool:
    try:
        return bool(_person(row, columns).important)
    except CellError:  # such as a row of totals
        return row.word("important") == "1"


def _label(name: str, rows: list[_Person], leads_only: bool, points: bool) -> Label | Skipped:
    splits = {person.split for person in rows if person.split}
    if len(splits) > 1:
        return Skipped(name, f"its rows name several splits: {', '.join(sorted(splits))}")
    split = min(splits, default=None)
    placed = [person for person in rows if person.box]
    stamp = next((person.stamp for person in rows if person.stamp), None)
    canvas = (1, 1) if points else stamp.size if stamp else None
    rest = Label(split=split, canvas=canvas, stamp=stamp)
    if placed and not leads_only:
        boxes = as_boxes([person.box for person in placed])
        return label_of(name, boxes, [person.important for person in placed], rest)
    if all(person.important is None for person in rows):
        return Label(split=split)
    leads = as_boxes(list(dict.fromkeys(person.box for person in placed if person.important)))
    return replace(rest, boxes=leads, important=np.ones(len(leads), bool), leads_only=True)
