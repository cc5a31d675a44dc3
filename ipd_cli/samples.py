"""Turning photos and boxes into what a network's encoder takes."""

from collections.abc import Sequence

import safetensors.torch
import torch
from torch import Tensor

from ipd_cli.boxes import Boxes, Kind
from ipd_cli.cache import Cache
from ipd_cli.dataset.store import Record
from ipd_cli.errors import PhotoError
from ipd_cli.files import digest_of, file_digest
from ipd_cli.model.backbone import Backbone, FeatureMap
from ipd_cli.model.batch import Sample
from ipd_cli.model.config import NetworkConfig
from ipd_cli.model.pooled import pool_people
from ipd_cli.photos import Photo, open_photo
from ipd_cli.progress import track
from ipd_cli.streams import map_ahead


def open_record(record: Record) -> Photo:
    photo = open_photo(record.path)
    if file_digest(record.path) != record.digest:
        raise PhotoError(record.path, "changed since its boxes were made. Build the dataset again")
    return photo


class PooledFrontend:
    """Runs the frozen backbone and pools people from its map. A dataset's maps are cached."""

    def __init__(self, config: NetworkConfig, device: torch.device) -> None:
        self.backbone = Backbone(config, device)

    def sample(self, photo: Photo, boxes: Boxes, kind: Kind) -> Sample:
        features = self.backbone(self.backbone.pixels(photo.image))
        return pool_people(features, boxes, photo.size, kind)

    def samples(self, records: Sequence[Record]) -> Sequence[Sample]:
        cache = Cache("features")

        def key(record: Record) -> str:
            return digest_of(record.digest, self.backbone.identity)

        def fetch(record: Record) -> FeatureMap | Tensor:
            if stored := cache.get(key(record)):
                return FeatureMap(**safetensors.torch.load(stored))
            return self.backbone.pixels(open_record(record).image)

        samples = []
        fetched = track(map_ahead(fetch, records), "Encoding photos", len(records))
        for features, record in zip(fetched, records, strict=True):
            if isinstance(features, Tensor):
                features = self.backbone(features)
                cache.put(key(record), safetensors.torch.save(features._asdict()))
            samples.append(pool_people(features, record.boxes, record.size, record.kind))
        return samples


def frontend_for(config: NetworkConfig, device: torch.device) -> PooledFrontend:
    return PooledFrontend(config, device)
