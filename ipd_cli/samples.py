"""Turning photos and boxes into what a network's encoder takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import torch

from ipd_cli.boxes import Boxes
from ipd_cli.choices import Kind
from ipd_cli.dataset.store import Record
from ipd_cli.feature_maps import feature_maps
from ipd_cli.model.backbone import Backbone
from ipd_cli.model.batch import Sample
from ipd_cli.model.config import NetworkConfig
from ipd_cli.model.crops import crop_sample
from ipd_cli.model.pooled import pool_people
from ipd_cli.photos import Photo, open_photo
from ipd_cli.progress import track
from ipd_cli.streams import map_ahead


class Frontend(Protocol):
    def sample(self, photo: Photo, boxes: Boxes, kind: Kind) -> Sample: ...

    def samples(self, records: Sequence[Record]) -> Sequence[Sample]: ...


def frontend_for(config: NetworkConfig, device: torch.device) -> Frontend:
    return PooledFrontend(config, device) if config.encoder == "pooled" else CropFrontend()


class PooledFrontend:
    """Runs the frozen backbone and pools people from its map. A dataset's maps are cached."""

    def __init__(self, config: NetworkConfig, device: torch.device) -> None:
        self.backbone = Backbone(config, device)
        self._pooled: dict[tuple[str, Kind, bytes], Sample] = {}

    def sample(self, photo: Photo, boxes: Boxes, kind: Kind) -> Sample:
        features = self.backbone(self.backbone.pixels(photo.image))
        return pool_people(features, boxes, photo.size, kind)

    def samples(self, records: Sequence[Record]) -> Sequence[Sample]:
        """Pooled people are small, and stay in memory for as long as this frontend does."""
        keys = [(record.digest, record.kind, record.boxes.tobytes()) for record in records]
        new = {k: record for k, record in zip(keys, records, strict=True) if k not in self._pooled}
        maps = track(feature_maps(self.backbone, list(new.values())), "Encoding photos", len(new))
        for features, (key, record) in zip(maps, new.items(), strict=True):
            self._pooled[key] = pool_people(features, record.boxes, record.size, record.kind)
        return [self._pooled[key] for key in keys]


class CropFrontend:
    """The encoder takes whole photos, so a dataset's are decoded only as they are needed."""

    def sample(self, photo: Photo, boxes: Boxes, kind: Kind) -> Sample:
        return crop_sample(photo, boxes, kind)

    def samples(self, records: Sequence[Record]) -> Sequence[Sample]:
        # Checked now, since a loader's worker could not report it well.
        list(track(map_ahead(Record.check_unchanged, records), "Checking photos", len(records)))
        return _OnDemand(records)


@dataclass(frozen=True)
class _OnDemand(Sequence[Sample]):
    records: Sequence[Record]

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, index: int) -> Sample:  # type: ignore[override]
        record = self.records[index]
        return crop_sample(open_photo(record.path), record.boxes, record.kind)
