"""From a label to a photo's people: boxes on the upright photo, and who among them is important."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ipd_cli import boxes as bx
from ipd_cli.boxes import MAX_PEOPLE, SAME_PERSON_IOU, Boxes, Size
from ipd_cli.choices import Kind
from ipd_cli.dataset.candidates import Label
from ipd_cli.dataset.store import Record, Skipped
from ipd_cli.errors import PhotoError
from ipd_cli.photos import Photo

# How far from a box's centre a point may be, in half-sides: a click on the hair means the face.
REACH: dict[Kind, float] = {"faces": 1.5, "bodies": 1}


class MissedError(PhotoError):
    """The label is sound, but the detector has not found the people that it needs."""


def place(record: Record, label: Label, orientation: int) -> Iterator[Record | Skipped]:
    """The record, which has the detector's boxes if the label needs them, with its label applied.

    Boxes that have to be left out come first. PhotoError says why the whole photo has to be.
    """
    if (boxes := upright_boxes(label, record.size, orientation)) is not None:
        if label.leads_only:
            people, leads = marked(boxes, record.boxes, record.size, record.kind)
            record = replace(record, boxes=people, important=leads)
        else:
            record = replace(record, boxes=boxes, important=label.important)

    boxes = bx.clip(record.boxes, record.size).round(2)
    kept = bx.areas(boxes) > 0
    if len(boxes) > MAX_PEOPLE:
        raise PhotoError(record.name, f"over the limit of {MAX_PEOPLE} people")
    if (~kept & (bx.areas(record.boxes) > 0)).sum() > len(boxes) / 3:
        raise PhotoError(
            record.name, "its boxes do not fit its {} x {} pixels".format(*record.size)
        )
    if not kept[record.targets].all():
        raise PhotoError(record.name, "an important person's box is empty or outside the photo")
    if not kept.any():
        raise (MissedError if label.leads_only else PhotoError)(record.name, "nobody was found")
    for box in record.boxes[~kept].tolist():
        yield Skipped(f"{record.name}, box {box}", "the box is empty or outside the photo", "box")
    important = None if record.important is None else record.important[kept]
    yield replace(record, boxes=boxes[kept], important=important)


def check_photo(label: Label, digest: str, photo: Photo) -> None:
    if label.stamp and not label.stamp.fits(digest, photo):
        raise PhotoError(
            "The photo", "its boxes were made for another photo of this name, or another crop"
        )


def upright_boxes(label: Label, size: Size, orientation: int) -> Boxes | None:
    """The label's boxes in pixels of an upright photo of this size."""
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


def marked(marks: Boxes, people: Boxes, size: Size, kind: Kind) -> tuple[Boxes, bx.Flags]:
    """The detected people, then any whom only a drawn box shows; and which of them are marked."""
    pairs = match_marks(marks, people, kind)
    unmatched = np.delete(marks, list(pairs), axis=0)
    for x, y in bx.centres(unmatched[bx.areas(unmatched) == 0]) / size:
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
