"""Finding people. Detectors share one small protocol and import their libraries when loaded."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from ipd_cli.boxes import MAX_PEOPLE, Boxes, Kind, clip, rescale, sides
from ipd_cli.errors import UsageError

if TYPE_CHECKING:
    from PIL import Image

    from ipd_cli.photos import Photo

DEFAULT_DETECTOR: dict[Kind, str] = {"faces": "mtcnn", "bodies": "yolo11s"}


class Detector(Protocol):
    long_side: int  # larger images are shrunk to this first

    def __call__(self, images: Sequence[Image.Image]) -> list[Boxes]:
        """The people in each RGB image, surest first, in that image's pixels."""


def load_detector(name: str, kind: Kind, device: str = "auto") -> Detector:
    from ipd_cli.devices import choose_device

    if (name, kind) != ("mtcnn", "faces"):
        raise UsageError(f"There is no detector {name} for {kind}.")
    from ipd_cli.detection.mtcnn import Mtcnn

    return Mtcnn(choose_device(device))


def find_people(detector: Detector, photos: Sequence[Photo]) -> list[Boxes]:
    """The people in each photo, in whole pixels of the original and inside it."""
    from ipd_cli.photos import shrink

    images = [shrink(photo.image, detector.long_side) for photo in photos]
    people = []
    for photo, image, found in zip(photos, images, detector(images), strict=True):
        boxes = clip(rescale(found, image.size, photo.size), photo.size).round()
        people.append(boxes[(sides(boxes) > 0).all(axis=1)][:MAX_PEOPLE])
    return people
