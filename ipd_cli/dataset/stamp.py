"""Which photo were these boxes made for? A name cannot say, since cameras use theirs again."""

import re
from dataclasses import dataclass
from typing import Self

from PIL import Image

from ipd_cli.boxes import Size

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

    def __str__(self) -> str:
        return f"{self.size[0]}x{self.size[1]}-{self.look:016x}-{self.digest[:12]}"

    @classmethod
    def parse(cls, text: str) -> Self | None:
        parts = re.fullmatch(r"([1-9]\d*)x([1-9]\d*)-([0-9a-f]{16})-([0-9a-f]{12})", text)
        return cls((int(parts[1]), int(parts[2])), int(parts[3], 16), parts[4]) if parts else None

    def fits(self, digest: str, image: Image.Image) -> bool:
        return digest.startswith(self.digest) or same_picture(self.look, look_of(image))
