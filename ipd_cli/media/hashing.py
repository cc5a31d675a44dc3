"""Hashes that are the same in every release: SHA-256 of bytes, and pHash of what a photo shows."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

ID_DIGITS = 12  # of a SHA-256
MAX_DISTANCE = 6  # bits of 64. Retouching seldom changes more; trimming a twentieth mostly does


def perceptual_hash(image: Image.Image) -> int:
    """pHash: which of the 8 x 8 lowest cosine coefficients are above their median."""
    from scipy.fft import dct

    grey = np.asarray(image.convert("L").resize((32, 32), Image.Resampling.LANCZOS))
    lowest = dct(dct(grey, axis=0), axis=1)[:8, :8]
    return int.from_bytes(np.packbits(lowest > np.median(lowest)).tobytes())


def photo_id(sha256: str, phash: int) -> str:
    """How a model's card names a photo, so as to know it after it has been saved again."""
    return f"{sha256[:ID_DIGITS]}:{phash:016x}"


def is_near_duplicate(phash: int, other: int) -> bool:
    return (phash ^ other).bit_count() <= MAX_DISTANCE


def near_pairs(these: ArrayLike, those: ArrayLike) -> Iterator[tuple[int, int]]:
    """The indices of perceptual hashes within MAX_DISTANCE of each other, some more than once.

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
            near = np.bitwise_count(these[rows] ^ those[columns]) <= MAX_DISTANCE
            yield from zip(rows[near].tolist(), columns[near].tolist(), strict=True)


def sha256_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def sha256_of(*parts: object) -> str:
    """Of plain values: a cache key or, led by a seed, a place in a shuffle."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()
