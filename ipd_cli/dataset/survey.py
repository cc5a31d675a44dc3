"""Opening each candidate once, to find its size, its fingerprint and its people."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ipd_cli.boxes import as_boxes
from ipd_cli.choices import Split
from ipd_cli.dataset.candidates import Candidate
from ipd_cli.dataset.likeness import Fingerprint, fingerprint
from ipd_cli.dataset.placing import place
from ipd_cli.dataset.store import Record, Skipped
from ipd_cli.detection.cached import CachedDetector
from ipd_cli.digests import file_digest
from ipd_cli.errors import PhotoError
from ipd_cli.photos import WORKING_SIDE, Photo, open_photo
from ipd_cli.streams import batched, map_ahead

GLANCE = 160  # pixels that suffice for a fingerprint, and decode several times faster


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


def _open(candidate: Candidate) -> _Opened | Skipped:
    if candidate.name != candidate.name.strip().encode(errors="replace").decode():
        return Skipped(candidate.name, "its name starts with a space or is not UTF-8; rename it")
    try:
        photo = open_photo(
            candidate.path, WORKING_SIDE if candidate.label.needs_detector else GLANCE
        )
    except PhotoError as error:
        return Skipped(candidate.name, error.reason)
    digest = file_digest(candidate.path)
    return _Opened(candidate, photo, digest, fingerprint(photo, candidate.video))


def _labelled(item: _Opened, record: Record, min_people: int) -> Iterator[Surveyed | Skipped]:
    label = item.candidate.label
    try:
        if label.boxes is None and 0 < len(record.boxes) < min_people:
            raise PhotoError(record.name, f"fewer than {min_people} people")
        for result in place(record, label, item.photo.orientation):
            if isinstance(result, Skipped):
                yield result
            else:
                yield Surveyed(result, item.fingerprint, label.split)
    except PhotoError as error:
        yield Skipped(record.name, error.reason)
