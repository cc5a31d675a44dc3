"""Finding people. Detectors share one small protocol and import their libraries when loaded."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from ipd_cli import __version__
from ipd_cli.boxes import MAX_PEOPLE, Size, areas, clip, rescale
from ipd_cli.errors import UsageError
from ipd_cli.media.hashing import sha256_file, sha256_of
from ipd_cli.media.image import Photo
from ipd_cli.model.people import People
from ipd_cli.model.shipped import SHIPPED
from ipd_cli.types import Kind
from ipd_cli.utils.cache import Cache
from ipd_cli.utils.hardware import device_name
from ipd_cli.utils.parallel import Lazy, map_in_groups

if TYPE_CHECKING:
    from ipd_cli.model.extractor import Extractor

FILENAME = "detector.safetensors"
CHOICES = "bundled, open, mtcnn, a YOLO model, a weights file, or hf:facebook/detr-resnet-50"
DEFAULT_DETECTOR: dict[Kind, str] = {"faces": "mtcnn", "bodies": "yolo11s"}
CLASS_NAMES: dict[Kind, tuple[str, ...]] = {
    "faces": ("face", "head"),
    "bodies": ("person", "player", "pedestrian"),
}


def tidy(people: People, measured_at: Size, size: Size) -> People:
    """What a detector found on a copy of another size: inside the photo, and surest first."""
    people = people.map_boxes(lambda boxes: clip(rescale(boxes, measured_at, size), size).round())
    people = people[(areas(people.heads) != 0) & (areas(people.bodies) != 0)]
    return people[np.argsort(-people.confidences, kind="stable")[:MAX_PEOPLE]]


class Detector(Protocol):
    def __call__(self, photos: Sequence[Photo]) -> list[People]:
        """Their images have one size: padding would make results depend on their neighbours."""


class PeopleFinder:
    """The named detector, for any photos. It is loaded when a photo is not in the cache."""

    def __init__(
        self, name: str, kind: Kind, device: str = "auto", extractor: Extractor[Any] | None = None
    ) -> None:
        """A detector that was trained on the maps of `extractor` shares them."""
        self.name, self.kind = _absolute(name), kind
        self._detector = Lazy(partial(load_detector, self.name, kind, device, extractor))
        self._cache = Cache("people")
        self._maps = extractor.identity if extractor and feature_detector_file(name) else None

    @cached_property
    def identity(self) -> str:
        """Those with the same identity find the same people, whatever their files are called."""
        weights = _weights_file(self.name)
        source = sha256_file(weights) if weights.is_file() else self.name
        return sha256_of(source, self.kind, self._maps, __version__)

    def __call__(self, photos: Sequence[Photo]) -> list[People]:
        found = {}
        for photo in photos:
            if photo.sha256 and (stored := self._cache.get(self._key(photo))) is not None:
                found[photo] = People.from_rows(np.frombuffer(stored))
        if new := [photo for photo in photos if photo not in found]:
            detected = map_in_groups(self._detector.get(), new, key=self._batch_key)
            for photo, people in zip(new, detected, strict=True):
                found[photo] = people
                if photo.sha256:
                    self._cache.put(self._key(photo), people.as_rows().tobytes())
        return [found[photo] for photo in photos]

    def _batch_key(self, photo: Photo) -> Size | None:
        """ipd's own detectors sort photos by the shapes of their maps."""
        return None if feature_detector_file(self.name) else photo.image.size

    def _key(self, photo: Photo) -> str:
        return sha256_of(photo.sha256, self.identity)


def load_detector(
    name: str, kind: Kind, device: str = "auto", extractor: Extractor[Any] | None = None
) -> Detector:
    check_detector(name, kind)
    if (weights := feature_detector_file(name)) is not None:
        from ipd_cli.detection.on_features import FeatureDetector

        return FeatureDetector(weights, kind, device_name(device), extractor)
    from ipd_cli.utils.device import choose_device

    if name.startswith("hf:"):
        from ipd_cli.detection.hf import TransformersDetector

        return TransformersDetector(name.removeprefix("hf:"), kind, choose_device(device))
    if name == "mtcnn":
        from ipd_cli.detection.mtcnn import Mtcnn

        return Mtcnn(choose_device(device))
    from ipd_cli.detection.yolo import Yolo

    return Yolo(name, kind, choose_device(device))


def feature_detector_file(name: str) -> Path | None:
    """The weights of one of ipd's own detectors, or None for any other."""
    path = _weights_file(name)
    return path if path.suffix == ".safetensors" and not name.startswith("hf:") else None


def check_detector(name: str, kind: Kind) -> None:
    """Catches a wrong name without loading anything."""
    if name == "mtcnn" and kind != "faces":
        raise UsageError(f"mtcnn finds faces, not {kind}. Choose another --detector.")
    if not (re.fullmatch(r"mtcnn|hf:.+|yolo[\w.-]+", name) or _weights_file(name).is_file()):
        raise UsageError(f"There is no detector {name}. Use {CHOICES}.")


def _absolute(name: str) -> str:
    """So that a path works from any folder."""
    if name in (*SHIPPED, "mtcnn") or not _weights_file(name).is_file():
        return name
    if name.startswith("hf:"):
        return f"hf:{Path(name.removeprefix('hf:')).resolve()}"
    return str(Path(name).resolve())


def _weights_file(name: str) -> Path:
    """Where a detector's weights are, if it is one that lies on the disk."""
    if name.startswith("hf:"):
        return Path(name.removeprefix("hf:"), "model.safetensors")
    return SHIPPED[name] / FILENAME if name in SHIPPED else Path(name)


def wanted_classes(names: Mapping[int, str], kind: Kind, detector: str) -> list[int]:
    """Those of a general detector's classes that are people of this kind."""
    if classes := [number for number, name in names.items() if name.lower() in CLASS_NAMES[kind]]:
        return classes
    raise UsageError(f"{detector} finds no {kind}: it has no class named {CLASS_NAMES[kind][0]}.")
