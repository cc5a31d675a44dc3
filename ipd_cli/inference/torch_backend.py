"""Ranking with torch: on a GPU, and for the paper's network anywhere."""

from collections.abc import Iterator, Sequence

import torch

from ipd_cli.boxes import Scores
from ipd_cli.media.image import Photo
from ipd_cli.model.backbone import TorchExtractor
from ipd_cli.model.calibration import Verdict
from ipd_cli.model.checkpoint import Model
from ipd_cli.model.crop_encoder import crop_sample
from ipd_cli.model.network import network_of, predict_logits
from ipd_cli.model.people import People
from ipd_cli.model.pooled_encoder import pool_people
from ipd_cli.model.verdict import judge
from ipd_cli.types import Kind


class TorchBackend:
    def __init__(self, model: Model, kind: Kind, device: str) -> None:
        self.model, self.kind, self.config = model, kind, model.card.network
        self.network, self.extractor = network_of(model, torch.device(device)), None
        if self.config.encoder == "pooled":
            self.extractor = TorchExtractor(self.config, model.adapter, device)

    def __call__(self, photos: Sequence[tuple[Photo, People]]) -> list[Verdict]:
        calibration = self.model.calibration(self.kind)
        ranked = zip(self.logits(photos), photos, strict=True)
        return [judge(calibration, logits, people.confidences) for logits, (_, people) in ranked]

    def logits(self, photos: Sequence[tuple[Photo, People]]) -> Iterator[Scores]:
        if self.extractor is None:
            samples = [crop_sample(p, people.boxes(self.kind), self.kind) for p, people in photos]
        else:
            maps, recipe = self.extractor([p for p, _ in photos]), self.config.feature_recipe
            samples = [
                pool_people(features, people, photo.size, recipe)
                for features, (photo, people) in zip(maps, photos, strict=True)
            ]
        return predict_logits(self.network, samples)
