"""Detection that is done once per photo, however often a build is run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ipd_cli.boxes import Boxes, as_boxes
from ipd_cli.cache import Cache
from ipd_cli.choices import Kind
from ipd_cli.detection import Detector, detector_identity, find_people, load_detector
from ipd_cli.digests import digest_of
from ipd_cli.photos import Photo


@dataclass
class CachedDetector:
    """The detector itself is loaded only when some photo is not in the cache."""

    name: str
    kind: Kind
    device: str = "auto"
    cache: Cache = field(default_factory=lambda: Cache("detections"))
    photos_at_once = 8

    @cached_property
    def detector(self) -> Detector:
        return load_detector(self.name, self.kind, self.device)

    @cached_property
    def identity(self) -> str:
        return detector_identity(self.name, self.kind)

    def __call__(self, photos: Mapping[str, Photo]) -> dict[str, Boxes]:
        """The people in each photo, both keyed by the digest of the photo's file."""
        people = {
            digest: as_boxes(np.frombuffer(stored))
            for digest in photos
            if (stored := self.cache.get(digest_of(digest, self.identity))) is not None
        }
        if new := [digest for digest in photos if digest not in people]:
            found = find_people(self.detector, [photos[digest] for digest in new])
            for digest, boxes in zip(new, found, strict=True):
                self.cache.put(digest_of(digest, self.identity), boxes.tobytes())
                people[digest] = boxes
        return people
