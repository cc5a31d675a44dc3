"""Which photos show the same moment: copies at any size, bursts, and frames of one video."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from numpy.typing import ArrayLike
from PIL.ExifTags import IFD, Base
from scipy.cluster.hierarchy import DisjointSet

from ipd_cli.dataset.stamp import ALIKE_BITS, look_of
from ipd_cli.photos import Photo

BURST_SECONDS = 2


@dataclass(frozen=True, slots=True)
class Fingerprint:
    look: int
    shot: tuple[str, datetime] | None = None  # the camera, and when it took the photo
    video: str = ""


def fingerprint(photo: Photo, video: str = "") -> Fingerprint:
    return Fingerprint(look_of(photo.image), _shot(photo), video)


def _shot(photo: Photo) -> tuple[str, datetime] | None:
    details = photo.exif.get_ifd(IFD.Exif)
    camera = (
        photo.exif.get(Base.Make),
        photo.exif.get(Base.Model),
        details.get(Base.BodySerialNumber),
    )
    try:
        taken = datetime.strptime(str(details.get(Base.DateTimeOriginal))[:19], "%Y:%m:%d %H:%M:%S")
    except ValueError:
        return None
    # Scanners and editors stamp whole albums with one date, but name no camera.
    return (str(camera), taken) if any(camera) else None


def groups(prints: Sequence[Fingerprint]) -> list[list[int]]:
    """The indices of photos that must share a split, alone or together."""
    sets = DisjointSet(range(len(prints)))
    for first, second in itertools.chain(_copies(prints), _bursts(prints), _frames(prints)):
        sets.merge(first, second)
    return sorted(sorted(group) for group in sets.subsets())


def _copies(prints: Sequence[Fingerprint]) -> Iterator[tuple[int, int]]:
    looks = np.array([p.look for p in prints], dtype=np.uint64)
    distinct, first, inverse = np.unique(looks, return_index=True, return_inverse=True)
    yield from enumerate(first[inverse].tolist())
    for one, other in near_pairs(distinct, distinct):
        yield int(first[one]), int(first[other])


def near_pairs(these: ArrayLike, those: ArrayLike) -> Iterator[tuple[int, int]]:
    """The indices of perceptual hashes within ALIKE_BITS of each other, some more than once.

    Two that differ in at most 7 bits differ in at most one bit of one of their four quarters, so
    only such pairs are compared (multi-index hashing: Norouzi, Punjani and Fleet, 2012).
    """
    these, those = np.asarray(these, np.uint64), np.asarray(those, np.uint64)
    for quarter in range(4):
        keys, other_keys = (hashes.view(np.uint16)[quarter::4] for hashes in (these, those))
        order = other_keys.argsort()
        sizes = np.bincount(other_keys, minlength=1 << 16)
        starts = sizes.cumsum() - sizes
        for flip in (0, *(1 << bit for bit in range(16))):
            counts = sizes[keys ^ flip]
            rows = np.repeat(np.arange(len(these)), counts)
            offsets = np.repeat(starts[keys ^ flip] - (counts.cumsum() - counts), counts)
            columns = order[np.arange(len(rows)) + offsets]
            near = np.bitwise_count(these[rows] ^ those[columns]) <= ALIKE_BITS
            yield from zip(rows[near].tolist(), columns[near].tolist(), strict=True)


def _bursts(prints: Sequence[Fingerprint]) -> Iterator[tuple[int, int]]:
    shots = sorted((*p.shot, index) for index, p in enumerate(prints) if p.shot)
    for (camera, taken, index), (next_camera, next_taken, following) in itertools.pairwise(shots):
        if camera == next_camera and (next_taken - taken).total_seconds() <= BURST_SECONDS:
            yield index, following


def _frames(prints: Sequence[Fingerprint]) -> Iterator[tuple[int, int]]:
    first: dict[str, int] = {}
    return ((first.setdefault(p.video, i), i) for i, p in enumerate(prints) if p.video)
