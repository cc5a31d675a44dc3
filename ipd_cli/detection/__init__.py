"""Finding people. Detectors share one small protocol and import their libraries when loaded."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from ipd_cli import __version__
from ipd_cli.boxes import MAX_PEOPLE, Boxes, Size, as_boxes, clip, rescale, sides
from ipd_cli.choices import Kind
from ipd_cli.digests import digest_of, file_digest
from ipd_cli.errors import UsageError

if TYPE_CHECKING:
    from PIL import Image

    from ipd_cli.photos import Photo

BUNDLED = Path(__file__).with_name("bundled.safetensors")
CHOICES = "bundled, mtcnn, a YOLO model, a weights file, or hf:facebook/detr-resnet-50"
DEFAULT_DETECTOR: dict[Kind, str] = {"faces": "mtcnn", "bodies": "yolo11s"}
CLASS_NAMES: dict[Kind, tuple[str, ...]] = {
    "faces": ("face", "head"),
    "bodies": ("person", "player", "pedestrian"),
}


class Detector(Protocol):
    long_side: int  # larger images are shrunk to this first

    def __call__(self, images: Sequence[Image.Image]) -> list[Boxes]:
        """The people in each of some RGB images of one size, surest first, in their pixels."""


def checked_name(name: str, kind: Kind) -> str:
    """Catches a wrong name without loading anything, and makes a path work from any folder."""
    if name == "mtcnn" and kind != "faces":
        raise UsageError(f"mtcnn finds faces, not {kind}. Choose another --detector.")
    if name not in ("bundled", "mtcnn") and _weights_file(name).is_file():
        return "hf:" * name.startswith("hf:") + str(Path(name.removeprefix("hf:")).resolve())
    if not re.fullmatch(r"bundled|mtcnn|hf:.+|yolo[\w.-]+", name):
        raise UsageError(f"There is no detector {name}. Use {CHOICES}.")
    return name


def load_detector(name: str, kind: Kind, device: str = "auto") -> Detector:
    from ipd_cli.devices import choose_device

    name = checked_name(name, kind)
    if (weights := _weights_file(name)).suffix == ".safetensors" and not name.startswith("hf:"):
        from ipd_cli.detection.on_map import MapDetector

        return MapDetector(weights, kind, choose_device(device))
    if name.startswith("hf:"):
        from ipd_cli.detection.hf import TransformersDetector

        return TransformersDetector(name.removeprefix("hf:"), kind, choose_device(device))
    if name == "mtcnn":
        from ipd_cli.detection.mtcnn import Mtcnn

        return Mtcnn(choose_device(device))
    from ipd_cli.detection.yolo import Yolo

    return Yolo(name, kind, choose_device(device))


def detector_identity(name: str, kind: Kind) -> str:
    """Detectors with the same identity find the same people, whatever their files are called."""
    weights = _weights_file(name)
    return digest_of(file_digest(weights) if weights.is_file() else name, kind, __version__)


def _weights_file(name: str) -> Path:
    """Where a detector's weights are, if it is one that lies on the disk."""
    if name.startswith("hf:"):
        return Path(name.removeprefix("hf:"), "model.safetensors")
    return BUNDLED if name == "bundled" else Path(name)


def wanted_classes(names: Mapping[int, str], kind: Kind, detector: str) -> list[int]:
    """Those of a general detector's classes that are people of this kind."""
    if classes := [number for number, name in names.items() if name.lower() in CLASS_NAMES[kind]]:
        return classes
    raise UsageError(
        f"{detector} has no class named {CLASS_NAMES[kind][0]}, so it finds no {kind}."
    )


def find_people(detector: Detector, photos: Sequence[Photo]) -> list[Boxes]:
    """The people in each photo, in whole pixels of the original and inside it."""
    from ipd_cli.photos import shrink

    images = [shrink(photo.image, detector.long_side) for photo in photos]
    people = [as_boxes([]) for _ in photos]
    # Only images of one size share a batch: padding would make results depend on their neighbours.
    for size in {image.size for image in images}:
        alike = [index for index, image in enumerate(images) if image.size == size]
        for index, found in zip(alike, detector([images[i] for i in alike]), strict=True):
            people[index] = within(rescale(found, size, photos[index].size), photos[index].size)
    return people


def within(found: Boxes, size: Size) -> Boxes:
    boxes = clip(found, size).round()
    return boxes[(sides(boxes) > 0).all(axis=1)][:MAX_PEOPLE]
