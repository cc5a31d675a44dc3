"""Which photo were these boxes made for? A name cannot say, since cameras use theirs again."""

import re
from dataclasses import dataclass
from typing import Self

from PIL import Image

from ipd_cli.boxes import Size
from ipd_cli.dataset.alignment import has_detail, is_aligned
from ipd_cli.photos import Photo

ALIKE_BITS = 6  # of 64. Retouching seldom changes more, and trimming a twentieth nearly always does


def look_of(image: Image.Image) -> int:
    """A perceptual hash, which resizing, retouching and saving again hardly change."""
    import imagehash

    return int(str(imagehash.phash(image)), 16)


def same_picture(look: int, other: int) -> bool:
    return (look ^ other).bit_count() <= ALIKE_BITS


@dataclass(frozen=True, slots=True)
class Stamp:
    size: Size
    look: int
    digest: str
    detail: bytes = b""  # its `detail_hash`

    def __str__(self) -> str:
        size = "{}x{}".format(*self.size)
        return f"{size}-{self.look:016x}-{self.digest[:12]}-{self.detail.hex()}"

    @classmethod
    def parse(cls, text: str) -> Self | None:
        pattern = r"([1-9]\d*)x([1-9]\d*)-([0-9a-f]{16})-([0-9a-f]{12})(?:-([0-9a-f]{64}))?"
        if not (parts := re.fullmatch(pattern, text)):
            return None
        width, height, look, digest, detail = parts.groups("")
        return cls((int(width), int(height)), int(look, 16), digest, bytes.fromhex(detail))

    def fits(self, digest: str, photo: Photo) -> bool:
        if digest.startswith(self.digest):
            return True
        if self.detail and has_detail(photo.image):
            return is_aligned(self.detail, photo.image)
        if not self.detail and photo.size != self.size:  # resized or trimmed: it cannot tell
            return False
        return same_picture(self.look, look_of(photo.image))
