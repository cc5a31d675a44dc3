"""Turning photos and their people into what a network's encoder takes."""

from collections.abc import Sequence
from functools import partial

import torch

from ipd_cli.boxes import clip
from ipd_cli.media.image import Photo
from ipd_cli.model.adapter import Adapter
from ipd_cli.model.backbone import FeatureExtractor
from ipd_cli.model.batch import Sample
from ipd_cli.model.config import NetworkConfig
from ipd_cli.model.crop_encoder import crop_sample
from ipd_cli.model.people import People
from ipd_cli.model.pooled_encoder import pool_people
from ipd_cli.types import Kind


class Preprocessor:
    def __init__(
        self, config: NetworkConfig, device: torch.device, adapter: Adapter | None = None
    ) -> None:
        self.recipe, self.extractor = config.feature_recipe, None
        if config.encoder == "pooled":
            self.extractor = FeatureExtractor(config, device, adapter)

    def __call__(self, photos: Sequence[tuple[Photo, People]], kind: Kind) -> list[Sample]:
        photos = [(p, people.map_boxes(partial(clip, size=p.size))) for p, people in photos]
        if self.extractor is None:
            return [crop_sample(photo, people.boxes(kind), kind) for photo, people in photos]
        maps = self.extractor([photo for photo, _ in photos])
        return [
            pool_people(features, people, photo.size, kind, self.recipe)
            for features, (photo, people) in zip(maps, photos, strict=True)
        ]
