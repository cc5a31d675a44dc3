"""Opening each candidate once, to find its size, its fingerprint and its people."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from ipd_cli.boxes import MAX_PEOPLE, areas, clip
from ipd_cli.dataset.candidates import Candidate
from ipd_cli.dataset.likeness import Fingerprint, fingerprint
from ipd_cli.dataset.store import Record, Skipped, Split
from ipd_cli.detection.cached import CachedDetector
from ipd_cli.errors import PhotoError
from ipd_cli.files import file_digest
from ipd_cli.photos import Photo, open_photo
from ipd_cli.streams import batched, map_ahead

DETECTOR_BATCH = 8


@dataclass(frozen=True, slots=True)
class Surveyed:
    record: Record  # its split is provisional
    fingerprint: Fingerprint
    given: Split | None


@dataclass(frozen=True)
class _Opened:
    candidate: Candidate
    photo: Photo
    digest: str
    fingerprint: Fingerprint


def survey(
    candidates: Iterable[Candidate], detector: CachedDetector, min_people: int
) -> Iterator[Surveyed | Skipped]:
    for batch in batched(map_ahead(_open, candidates), DETECTOR_BATCH):
        opened = [item for item in batch if isinstance(item, _Opened)]
        yield from (item for item in batch if isinstance(item, Skipped))
        found = detector({o.digest: o.photo for o in opened if o.candidate.label.boxes is None})
        for item in opened:
            label = item.candidate.label
            record = Record(
                name=item.candidate.name,
                path=item.candidate.path,
                size=item.photo.size,
                digest=item.digest,
                kind=detector.kind,
                boxes=found[item.digest] if label.boxes is None else label.boxes,
                important=label.important,
                split="train",
                source=item.candidate.source,
            )
            for result in _check_people(record, min_people):
                if isinstance(result, Skipped):
                    yield result
                else:
                    yield Surveyed(result, item.fingerprint, label.split)


def _open(candidate: Candidate) -> _Opened | Skipped:
    try:
        photo = open_photo(candidate.path)
    except PhotoError as error:
        return Skipped(candidate.name, error.reason)
    return _Opened(candidate, photo, file_digest(candidate.path), fingerprint(photo))


def _check_people(record: Record, min_people: int) -> Iterator[Record | Skipped]:
    """The record with its boxes inside the photo, and whatever had to be left out for that."""
    boxes = clip(record.boxes, record.size).round(2)
    kept = areas(boxes) > 0
    outside = ~kept & (areas(record.boxes) > 0)
    important = record.important
    if len(boxes) > MAX_PEOPLE:
        yield Skipped(record.name, f"over the limit of {MAX_PEOPLE} people")
    elif outside.sum() > len(boxes) / 3:
        yield Skipped(record.name, "its boxes do not fit its {} x {} pixels".format(*record.size))
    elif important is not None and important[~kept].any():
        yield Skipped(record.name, "an important person's box is empty or outside the photo")
    elif not kept.any():
        yield Skipped(record.name, "nobody was found")
    elif important is None and kept.sum() < min_people:
        yield Skipped(record.name, f"fewer than {min_people} people")
    else:
        for box in record.boxes[~kept].tolist():
            yield Skipped(f"{record.name}, box {box}", "the box is empty or outside the photo")
        yield replace(
            record, boxes=boxes[kept], important=None if important is None else important[kept]
        )
