"""Which photo were these boxes made for? A name cannot say, since cameras use theirs again.

A perceptual hash misses a small trim, so a stamp also holds the signs of 16 x 16 cosine
coefficients of fine detail. Retouching flips some of them and a trim flips others, so their number
cannot tell the two apart. But only a trimmed photo fits them better when its trim is undone.
"""

import re
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from ipd_cli.boxes import Size
from ipd_cli.media.hashing import is_near_duplicate, perceptual_hash
from ipd_cli.media.image import Photo

SIDE = 128  # pixels
FREQUENCIES = np.arange(32, 48)
TRIMS = (0, 0.005, 0.01, 0.02, -0.005, -0.01, -0.02)  # of each edge; none comes first
MAX_FLIPPED = 80  # bits of 256
MAX_GAIN = 10  # bits that undoing a trim wins by chance
MIN_DETAIL = 12  # the coefficients' spread: about 48 in a photo, and 6 in the noise of a JPEG


@dataclass(frozen=True, slots=True)
class Stamp:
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
        return f"{size}-{self.phash:016x}-{self.sha256[:12]}-{self.detail.hex()}"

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
