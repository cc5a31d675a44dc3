"""Opening each candidate once, to find its size, its fingerprint and its people."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from ipd_cli.boxes import as_boxes, centres
from ipd_cli.dataset.candidates import Candidate, Label
from ipd_cli.dataset.likeness import Fingerprint, fingerprint
from ipd_cli.dataset.placing import MissedError, check_photo, place, upright_boxes
from ipd_cli.dataset.store import Record, Skipped
from ipd_cli.detection.cached import CachedDetector
from ipd_cli.digests import file_digest
from ipd_cli.errors import IpdError, PhotoError
from ipd_cli.photos import WORKING_SIDE, Photo, open_photo
from ipd_cli.streams import batched, map_ahead

GLANCE = 160  # pixels that suffice for a fingerprint, and decode several times faster


@dataclass(frozen=True, slots=True)
class Surveyed:
    record: Record  # its split is provisional
    fingerprint: Fingerprint
    label: Label
    missed: bool = False  # see `Dataset.missed`


@dataclass(frozen=True)
class _Opened:
    candidate: Candidate
    photo: Photo
    digest: str
    fingerprint: Fingerprint


def survey(
    candidates: Iterable[Candidate], detector: CachedDetector, min_people: int
) -> Iterator[Surveyed | Skipped]:
    fits: dict[str, bool] = {}
    for batch in batched(map_ahead(_open, candidates), detector.photos_at_once):
        opened = [item for item in batch if isinstance(item, _Opened)]
        yield from (item for item in batch if isinstance(item, Skipped))
        found = detector({o.digest: o.photo for o in opened if o.candidate.label.needs_detector})
        for item in opened:
            candidate = item.candidate
            record = Record(
                name=candidate.name,
                path=candidate.path,
                size=item.photo.size,
                digest=item.digest,
                kind=detector.kind,
                boxes=found.get(item.digest, as_boxes([])),
                important=None,
                split="train",
                source=candidate.source,
                look=item.fingerprint.look,
            )
            yield from _labelled(item, record, min_people)
            label = candidate.label
            if label.boxes is not None and not (label.canvas or label.as_stored):
                fits[record.name] = bool((centres(label.boxes) <= record.size).all())
    _check_scale(fits)


def _check_scale(fits: dict[str, bool]) -> None:
    """Where many photos' boxes fall outside, those that happen to fall inside are wrong too."""
    misfits = [name for name, fit in fits.items() if not fit]
    if len(misfits) > max(4, len(fits) / 5):
        raise IpdError(
            f"{len(misfits)} of {len(fits)} photos, such as {misfits[0]}, have boxes outside them. "
            "Give x1, y1, x2, y2 in pixels of these very photos, upright and at this size."
        )


def _open(candidate: Candidate) -> _Opened | Skipped:
    if candidate.name != candidate.name.strip().encode(errors="replace").decode():
        return Skipped(candidate.name, "its name starts with a space or is not UTF-8; rename it")
    in_detail = candidate.label.needs_detector or candidate.label.stamp
    try:
        photo = open_photo(candidate.path, WORKING_SIDE if in_detail else GLANCE)
    except PhotoError as error:
        return Skipped(candidate.name, error.reason)
    digest = file_digest(candidate.path)
    return _Opened(candidate, photo, digest, fingerprint(photo, candidate.video))


def _labelled(item: _Opened, record: Record, min_people: int) -> Iterator[Surveyed | Skipped]:
    label = item.candidate.label
    try:
        check_photo(label, item.digest, item.photo)
        if label.boxes is None and 0 < len(record.boxes) < min_people:
            raise PhotoError(record.name, f"fewer than {min_people} people")
        for result in place(record, label, item.photo.orientation):
            if isinstance(result, Skipped):
                yield result
            else:
                yield Surveyed(result, item.fingerprint, label)
    except MissedError as error:
        yield Skipped(record.name, f"{error.reason}, so it counts only in eval --end-to-end")
        points = upright_boxes(label, record.size, item.photo.orientation)
        assert points is not None
        missed = replace(record, boxes=points.round(2), important=label.important)
        yield Surveyed(missed, item.fingerprint, label, missed=True)
    except PhotoError as error:
        yield Skipped(record.name, error.reason)
