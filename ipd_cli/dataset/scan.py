"""Opening each candidate once, to make a record of its size, its hashes and its people."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import batched

from ipd_cli.boxes import MAX_PEOPLE, areas, centres, clip
from ipd_cli.dataset.duplicates import camera_and_time
from ipd_cli.dataset.labels import Candidate, Label, MissedError, apply_marks, upright_boxes
from ipd_cli.dataset.store import Record, Skipped
from ipd_cli.detection import PeopleFinder
from ipd_cli.errors import IpdError, PhotoError
from ipd_cli.media.hashing import HASH_SIDE, perceptual_hash, sha256_file
from ipd_cli.media.image import WORKING_SIDE, Photo, open_photo
from ipd_cli.types import Kind
from ipd_cli.utils.parallel import prefetch_map

BATCH_SIZE = 8


def scan(
    candidates: Iterable[Candidate], finder: PeopleFinder, min_people: int
) -> Iterator[Record | Skipped]:
    """Every record is in the train split for now."""
    fits: dict[str, bool] = {}
    for batch in batched(prefetch_map(partial(_open, finder.kind), candidates), BATCH_SIZE):
        yield from (item for item in batch if isinstance(item, Skipped))
        opened = [item for item in batch if not isinstance(item, Skipped)]
        found = iter(finder([photo for _, label, photo in opened if label.needs_detector]))
        for record, label, photo in opened:
            if label.needs_detector:
                record = replace(record, boxes=next(found).boxes(finder.kind))
            yield from _labelled(record, label, photo, min_people)
            if label.boxes is not None and not (label.canvas or label.as_stored):
                fits[record.name] = bool((centres(label.boxes) <= record.size).all())

    # Where many photos' boxes fall outside, those that happen to fall inside are wrong too.
    misfits = [name for name, fit in fits.items() if not fit]
    if len(misfits) > max(4, len(fits) / 5):
        raise IpdError(
            f"{len(misfits)} of {len(fits)} photos, such as {misfits[0]}, have boxes outside them. "
            "Give x1, y1, x2, y2 in pixels of these very photos, upright and at this size."
        )


def _open(kind: Kind, candidate: Candidate) -> tuple[Record, Label, Photo] | Skipped:
    name, path, label = candidate.name, candidate.path, candidate.label
    if name != name.strip().encode(errors="replace").decode():
        return Skipped(name, "its name starts with a space or is not UTF-8; rename it")
    try:
        photo = open_photo(path, WORKING_SIDE if label.needs_detector or label.stamp else HASH_SIDE)
    except PhotoError as error:
        return Skipped(name, error.reason)
    photo = replace(photo, sha256=sha256_file(path))
    phash, capture = perceptual_hash(photo.image), camera_and_time(photo)
    record = Record(name, path, photo.size, photo.sha256, kind, source=candidate.source)
    return replace(record, phash=phash, capture=capture), label, photo


def _labelled(record: Record, label: Label, photo: Photo, least: int) -> Iterator[Record | Skipped]:
    try:
        label.check_photo(photo, record.sha256)
        if label.boxes is None and 0 < len(record.boxes) < least:
            raise PhotoError(record.name, f"fewer than {least} people")
        yield from _apply_label(record, label, photo)
    except MissedError as error:
        yield Skipped(record.name, f"{error.reason}, so it counts only in eval --end-to-end")
        points = upright_boxes(label, photo)
        assert points is not None
        yield replace(record, boxes=points.round(2), important=label.important, missed=True)
    except PhotoError as error:
        yield Skipped(record.name, error.reason)


def _apply_label(record: Record, label: Label, photo: Photo) -> Iterator[Record | Skipped]:
    """The record, which has the detector's boxes if the label needs them, with its label applied.

    Boxes that have to be left out come first. PhotoError says why the whole photo has to be.
    """
    if (boxes := upright_boxes(label, photo)) is not None:
        if label.leads_only:
            people, leads = apply_marks(boxes, record.boxes, record.size, record.kind)
            record = replace(record, boxes=people, important=leads)
        else:
            record = replace(record, boxes=boxes, important=label.important)

    boxes = clip(record.boxes, record.size).round(2)
    kept = areas(boxes) > 0
    if len(boxes) > MAX_PEOPLE:
        raise PhotoError(record.name, f"over the limit of {MAX_PEOPLE} people")
    if (~kept & (areas(record.boxes) > 0)).sum() > len(boxes) / 3:
        raise PhotoError(record.name, "its boxes do not fit its {} x {} pixels".format(*photo.size))
    if not kept[record.targets].all():
        raise PhotoError(record.name, "an important person's box is empty or outside the photo")
    if not kept.any():
        raise (MissedError if label.leads_only else PhotoError)(record.name, "nobody was found")
    for box in record.boxes[~kept].tolist():
        yield Skipped(f"{record.name}, box {box}", "the box is empty or outside the photo", "box")
    important = None if record.important is None else record.important[kept]
    yield replace(record, boxes=boxes[kept], important=important)
