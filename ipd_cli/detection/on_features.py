"""Detectors that read a backbone's feature map, and so can share its pass with the ranker."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import torch

from ipd_cli.detection import tidy
from ipd_cli.detection.box_head import BoxHead
from ipd_cli.detection.people_head import PeopleHead
from ipd_cli.errors import UsageError
from ipd_cli.media.image import Photo
from ipd_cli.model.backbone import FeatureExtractor, FeatureMap, backbone_shape
from ipd_cli.model.checkpoint import Origin, load_weights
from ipd_cli.model.config import DEFAULT_BACKBONE, NetworkConfig
from ipd_cli.model.people import People
from ipd_cli.types import Kind


@dataclass(frozen=True)
class DetectorCard:
    patches: int
    origins: list[Origin]
    backbone: str = DEFAULT_BACKBONE
    head: Literal["boxes", "people"] = "boxes"


class FeatureDetector:
    def __init__(
        self, path: Path, kind: Kind, device: torch.device, shared: FeatureExtractor | None
    ) -> None:
        card, weights, adapter = load_weights(path, DetectorCard)
        self.kind, self.kinds = kind, {origin.people for origin in card.origins}
        if kind not in self.kinds:
            raise UsageError(f"{path} was not trained to find {kind}. Choose another --detector.")
        channels = backbone_shape(card.backbone).channels
        self.head = PeopleHead(channels) if card.head == "people" else BoxHead(channels, kind)
        self.head.to(device).eval().load_state_dict(weights)
        config = NetworkConfig(backbone=card.backbone, patches=card.patches)
        self.extractor = FeatureExtractor(config, device, adapter)
        if shared and shared.token_identity == self.extractor.token_identity:
            self.extractor = shared

    def __call__(self, photos: Sequence[Photo]) -> list[People]:
        features = FeatureMap(*map(torch.stack, zip(*self.extractor(photos), strict=True)))
        found = []
        for people, photo in zip(self.head.detect(features), photos, strict=True):
            if len(self.kinds) == 1:  # the other box was never trained
                people = People.of(people.boxes(self.kind), self.kind, people.confidences)
            found.append(tidy(people, features.size, photo.size))
        return found
