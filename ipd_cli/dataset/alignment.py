"""Does a photo still show everything in the same place? A perceptual hash misses a small trim.

The hash here holds the signs of 16 x 16 cosine coefficients of fine detail. Retouching flips some
of them and a trim flips others, so their number cannot tell the two apart. But only a trimmed
photo fits the hash better when its trim is undone.
"""

from itertools import product

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

SIDE = 128  # pixels
FREQUENCIES = np.arange(32, 48)
TRIMS = (0, 0.005, 0.01, 0.02, -0.005, -0.01, -0.02)  # of each edge; none comes first
MAX_FLIPPED = 80  # bits of 256
MAX_GAIN = 10  # bits that undoing a trim wins by chance
MIN_DETAIL = 12  # the coefficients' spread: about 48 in a photo, and 6 in the noise of a JPEG


def detail_hash(image: Image.Image) -> bytes:
    return np.packbits(_coefficients(image, (0,)) > 0).tobytes()


def has_detail(image: Image.Image) -> bool:
    """A blur has none, so only a perceptual hash can judge it."""
    return bool(_coefficients(image, (0,)).std() > MIN_DETAIL)


def is_aligned(original: bytes, image: Image.Image) -> bool:
    """Whether the image shows what the `detail_hash` was made of, at any size."""
    signs = np.unpackbits(np.frombuffer(original, np.uint8))
    flipped = ((_coefficients(image, TRIMS) > 0) != signs).sum(axis=1)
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
