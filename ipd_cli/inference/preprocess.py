"""Turning photos and boxes into what a network's encoder takes."""

from collections.abc import Sequence

import torch

from ipd_cli.boxes import Boxes, clip
from ipd_cli.media.image import Photo
from ipd_cli.model.backbone import FeatureExtractor
from ipd_cli.model.batch import Sample
from ipd_cli.model.config import NetworkConfig
from ipd_cli.model.crop_encoder import crop_sample
from ipd_cli.model.pooled_encoder import pool_people
from ipd_cli.types import Kind


class Preprocessor:
    def __init__(self, config: NetworkConfig, device: torch.device) -> None:
        self.extractor = FeatureExtractor(config, device) if config.encoder == "pooled" else None

    def __call__(self, people: Sequence[tuple[Photo, Boxes]], kind: Kind) -> list[Sample]:
        if self.extractor is None:
            return [crop_sample(photo, clip(boxes, photo.size), kind) for photo, boxes in people]
        maps = self.extractor([photo for photo, _ in people])
        return [
            pool_people(features, clip(boxes, photo.size), photo.size, kind)
            for features, (photo, boxes) in zip(maps, people, strict=True)
        ]
