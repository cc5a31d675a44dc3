"""Which photos show the same moment: within a dataset, and among those that a model has seen."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import chain, pairwise
from pathlib import PurePosixPath

import numpy as np
from PIL.ExifTags import IFD, Base
from scipy.cluster.hierarchy import DisjointSet

from ipd_cli.boxes import Flags
from ipd_cli.dataset.store import Dataset, Record
from ipd_cli.errors import log
from ipd_cli.media.discovery import is_video
from ipd_cli.media.hashing import ID_DIGITS, near_pairs, photo_id
from ipd_cli.media.image import Photo

BURST_SECONDS = 2
# Why photos are left out
TRAINED_ON = "the model was trained on"
VALIDATED_ON = "chose the model, as its validation photos"
HELD_OUT = "are also in a val or test split"

type Pairs = list[tuple[str, str]]  # of photos' names


def find_duplicates(records: Sequence[Record]) -> Pairs:
    """Enough pairs to connect all the photos of each moment."""
    pairs = chain(_copies(records), _bursts(records), _frames(records))
    return [(records[one].name, records[other].name) for one, other in pairs if one != other]


def connected(records: Sequence[Record], pairs: Pairs) -> list[list[Record]]:
    """Groups that must share a split, in the order of `records`. Most hold a single photo."""
    sets = DisjointSet(record.name for record in records)
    for one, other in pairs:
        if one in sets and other in sets:
            sets.merge(one, other)
    groups = defaultdict(list)
    for record in records:
        groups[sets[record.name]].append(record)
    return list(groups.values())


def _copies(records: Sequence[Record]) -> Iterator[tuple[int, int]]:
    hashes = np.array([record.phash for record in records], dtype=np.uint64)
    distinct, first, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    yield from enumerate(first[inverse].tolist())
    for one, other in near_pairs(distinct, distinct):
        yield int(first[one]), int(first[other])


def _bursts(records: Sequence[Record]) -> Iterator[tuple[int, int]]:
    shots = sorted((*r.capture, index) for index, r in enumerate(records) if r.capture)
    for (camera, taken, index), (next_camera, next_taken, following) in pairwise(shots):
        if camera == next_camera and (next_taken - taken).total_seconds() <= BURST_SECONDS:
            yield index, following


def _frames(records: Sequence[Record]) -> Iterator[tuple[int, int]]:
    """A video's frames are in a folder that is named after it."""
    first: dict[PurePosixPath, int] = {}
    for index, record in enumerate(records):
        if is_video(folder := PurePosixPath(record.name).parent):
            yield first.setdefault(folder, index), index


def camera_and_time(photo: Photo) -> tuple[str, datetime] | None:
    exif, details = photo.exif, photo.exif.get_ifd(IFD.Exif)
    camera = exif.get(Base.Make), exif.get(Base.Model), details.get(Base.BodySerialNumber)
    try:
        taken = datetime.strptime(str(details.get(Base.DateTimeOriginal))[:19], "%Y:%m:%d %H:%M:%S")
    except ValueError:
        return None
    # Scanners and editors stamp whole albums with one date, but name no camera.
    return (str(camera), taken) if any(camera) else None


def photo_ids(records: Iterable[Record]) -> set[str]:
    return {photo_id(record.sha256, record.phash) for record in records}


def held_out_ids(datasets: Iterable[Dataset]) -> set[str]:
    return photo_ids(r for d in datasets for r in d.records + d.missed if r.split != "train")


def find_overlap(records: Sequence[Record], ids: Iterable[str], dataset: Dataset) -> Flags:
    """Whether each of the dataset's `records` is one of these photos, or a near copy.

    Published figures are for the official splits as they are, so there only the same file counts.
    """
    pairs = [one.partition(":") for one in ids]
    hashes = {sha256 for sha256, _, _ in pairs}
    found = np.array([record.sha256[:ID_DIGITS] in hashes for record in records], bool)
    if dataset.info.edition != "official":
        phashes = [int(phash, 16) for _, _, phash in pairs if phash]
        for index, _ in near_pairs([record.phash for record in records], phashes):
            found[index] = True
    return found


def drop_overlap(
    records: Sequence[Record], ids: Iterable[str], dataset: Dataset, which: str
) -> list[Record]:
    found = find_overlap(records, ids, dataset)
    if found.any():
        log.warning("Leaving out %d photos that %s.", found.sum(), which)
    return [record for record, left_out in zip(records, found, strict=True) if not left_out]
