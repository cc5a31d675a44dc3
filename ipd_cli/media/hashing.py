"""Recognising a photo: by its bytes, by what it shows, or by where it shows it."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageFilter

from ipd_cli.boxes import Size
from ipd_cli.media.image import Photo

ID_DIGITS = 12  # of a SHA-256
HASH_SIDE = 160  # pixels that suffice for a perceptual hash, and decode several times faster
MAX_DISTANCE = 6  # bits of 64. Retouching seldom changes more; trimming a twentieth mostly does
# Of a `Stamp`
SIDE = 128  # pixels
FREQUENCIES = np.arange(32, 48)
TRIMS = (0, 0.005, 0.01, 0.02, -0.005, -0.01, -0.02)  # of each edge; none comes first
MAX_FLIPPED = 80  # bits of 256
MAX_GAIN = 10  # bits that undoing a trim wins by chance
MIN_DETAIL = 12  # the coefficients' spread: about 48 in a photo, and 6 in the noise of a JPEG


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


@dataclass(frozen=True, slots=True)
class Stamp:
    """Which photo were these boxes made for? A name cannot say, since cameras use theirs again.

    A perceptual hash misses a small trim, so `detail` holds the signs of 16 x 16 cosine
    coefficients of fine detail. Retouching flips some and a trim flips others, but only a trimmed
    photo fits them better when its trim is undone.
    """

    size: Size
    phash: int
    sha256: str
    detail: bytes = b""

    @classmethod
    def of(cls, image: Image.Image, size: Size, sha256: str) -> Self:
        """From a copy of the photo at any size."""
        detail = np.packbits(_coefficients(image, (0,)) > 0).tobytes()
        return cls(size, perceptual_hash(image), sha256, detail)

    def __str__(self) -> str:
        size = "{}x{}".format(*self.size)
        return f"{size}-{self.phash:016x}-{self.sha256[:ID_DIGITS]}-{self.detail.hex()}"

    @classmethod
    def parse(cls, text: str) -> Self | None:
        pattern = r"([1-9]\d*)x([1-9]\d*)-([0-9a-f]{16})-([0-9a-f]{12})(?:-([0-9a-f]{64}))?"
        if not (parts := re.fullmatch(pattern, text)):
            return None
        width, height, phash, sha256, detail = parts.groups("")
        return cls((int(width), int(height)), int(phash, 16), sha256, bytes.fromhex(detail))

    def fits(self, sha256: str, photo: Photo) -> bool:
        """Whether the photo shows everything in the same place."""
        if sha256.startswith(self.sha256):
            return True
        if not self.detail and photo.size != self.size:  # resized or trimmed: it cannot tell
            return False
        coefficients = _coefficients(photo.image, TRIMS)
        if not self.detail or coefficients[0].std() < MIN_DETAIL:
            return is_near_duplicate(self.phash, perceptual_hash(photo.image))
        signs = np.unpackbits(np.frombuffer(self.detail, np.uint8))
        flipped = ((coefficients > 0) != signs).sum(axis=1)
        return bool(flipped[0] <= min(MAX_FLIPPED, flipped.min() + MAX_GAIN))


def _coefficients(image: Image.Image, trims: tuple[float, ...]) -> NDArray[np.float64]:
    """A row of 256 for each way to trim the four edges, as the untrimmed photo would give them."""
    grey = image.convert("L").resize((SIDE, SIDE), Image.Resampling.LANCZOS)
    blurred = grey.filter(ImageFilter.GaussianBlur(2))
    detail = np.tanh((np.asarray(grey, float) - np.asarray(blurred, float)) / 8)

    pixels = (np.arange(SIDE) + 0.5) / SIDE
    places = [start + (1 - start - end) * pixels for start, end in product(trims, repeat=2)]
    cosines = np.vstack([np.cos(np.pi * np.outer(FREQUENCIES, place)) for place in places])
    blocks = (cosines @ detail @ cosines.T).reshape(len(places), 16, len(places), 16)
    return blocks.swapaxes(1, 2).reshape(-1, 256)
