"""Another method's scores, from a table with the columns of our own scores.csv."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ipd_cli.boxes import CORNERS, MAX_PEOPLE, Boxes, Scores, as_boxes, convention_fault
from ipd_cli.dataset.filenames import match_names
from ipd_cli.dataset.labels import match_marks
from ipd_cli.dataset.store import Dataset, Record, Skipped
from ipd_cli.errors import IpdError, log
from ipd_cli.utils.tables import Row, read_table

VALUES = "score", "logit"  # a file may have either, or both


class Scored(NamedTuple):
    """One photo's people."""

    boxes: Boxes
    scores: Scores


def read_scores(
    path: Path, dataset: Dataset, records: Sequence[Record], end_to_end: bool
) -> list[Scored]:
    """For each record: the file's own boxes if `end_to_end`, and otherwise the record's."""
    table = read_table(path, ("image", *CORNERS), numeric=(*CORNERS, *VALUES))
    if not (columns := [column for column in VALUES if column in table.columns]):
        raise IpdError(f"{path} needs a column named score or logit.")
    rows = _by_photo(path, list(table.rows), dataset)

    counted = [record for record in records if record.has_ranking]
    if absent := [record.name for record in counted if record.name not in rows]:
        lack = f"{path} has no rows for {len(absent)} of {len(counted)} photos, such as {absent[0]}"
        if not end_to_end or len(absent) == len(counted):
            raise IpdError(f"{lack}. Score every photo of the split, or choose another --split.")
        log.warning("%s. They count as misses.", lack)

    scored = []
    for record in records:
        people = _people(rows.get(record.name, []), columns, record)
        if record.has_ranking and not end_to_end:
            people = _in_order_of(record, people, path)
        scored.append(people)
    return scored


def _by_photo(path: Path, rows: list[Row], dataset: Dataset) -> dict[str, list[Row]]:
    """Rows of photos that the dataset lacks are dropped."""
    by_written = defaultdict(list)
    for row in rows:
        by_written[row.text("image")].append(row)
    names = {record.name: record.name for record in (*dataset.records, *dataset.missed)}
    by_photo = {}
    for name, written in match_names(by_written, names, names)[0].items():
        if isinstance(written, Skipped):
            raise IpdError(f"{path} is unclear about {name}: {written.reason}.")
        by_photo[name] = by_written[written]
    return by_photo


def _people(rows: list[Row], columns: list[str], record: Record) -> Scored:
    if len(rows) > MAX_PEOPLE:
        raise IpdError(f"{rows[0].place}: {record.name} has over {MAX_PEOPLE} people.")
    boxes = as_boxes([[row.number(corner) for corner in CORNERS] for row in rows])
    if fault := convention_fault(boxes, record.size):
        raise IpdError(f"{rows[fault[0]].place}: {fault[1]}.")
    values = [np.array([row.number(column) for row in rows]) for column in columns]
    scores, logits = values[0], values[-1]  # logits still differ where rounded scores tie
    if (np.greater.outer(scores, scores) & np.less.outer(logits, logits)).any():
        raise IpdError(
            f"{rows[0].place}: score and logit rank the people of {record.name} differently. "
            "Remove the column that is out of date."
        )
    return Scored(boxes, logits)


def _in_order_of(record: Record, people: Scored, path: Path) -> Scored:
    """Leaving a bystander out would flatter the method, so everybody needs a score."""
    pairs = match_marks(record.boxes, people.boxes, record.kind)
    if not len(pairs) == len(record.boxes) == len(people.boxes):
        raise IpdError(
            f"{path} has {len(people.boxes)} boxes for {record.name}, which match {len(pairs)} of "
            f"its {len(record.boxes)} people. Score each once or, if the boxes are a detector's, "
            "add --end-to-end."
        )
    return Scored(record.boxes, people.scores[[pairs[person] for person in sorted(pairs)]])
