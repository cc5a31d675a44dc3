"""A dataset's photos as the network takes them. Feature maps are cached by the photos' content."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, chain
from typing import Any

import safetensors.torch
import torch

from ipd_cli.dataset.store import Record
from ipd_cli.media.hashing import sha256_of
from ipd_cli.media.image import open_photo
from ipd_cli.model.backbone import FeatureMap
from ipd_cli.model.batch import Sample
from ipd_cli.model.checkpoint import Weights
from ipd_cli.model.config import NetworkConfig
from ipd_cli.model.crop_encoder import crop_sample
from ipd_cli.model.extractor import Extractor, Pixels, new_extractor
from ipd_cli.model.onnx import Arrays
from ipd_cli.model.people import People
from ipd_cli.model.pooled_encoder import pool_people
from ipd_cli.types import Kind
from ipd_cli.utils.cache import Cache
from ipd_cli.utils.hardware import batches_in_flight, default_batch_size
from ipd_cli.utils.parallel import prefetch_map
from ipd_cli.utils.progress import track


class SampleLoader:
    def __init__(
        self, config: NetworkConfig, device: torch.device, adapter: Weights | None = None
    ) -> None:
        self.recipe, self.extractor = config.feature_recipe, None
        self.device = "cpu" if device.type == "cpu" else str(device)
        if config.encoder == "pooled":
            self.extractor = new_extractor(config, adapter or {}, self.device)
        self._pooled: dict[tuple[str, Kind, bytes], Sample] = {}

    def __call__(self, records: Sequence[Record]) -> Sequence[Sample]:
        """Pooled people are small, and stay in memory for as long as this loader does."""
        if self.extractor is None:
            # Checked now, since a DataLoader's worker could not report it well.
            checks = prefetch_map(Record.check_unchanged, records)
            list(track(checks, "Checking photos", len(records)))
            return _CropSamples(records)
        new = {_key(record): record for record in records if _key(record) not in self._pooled}
        by_shape = sorted(new.values(), key=lambda r: r.size[0] / r.size[1])  # for full batches
        maps = feature_maps(self.extractor, by_shape, self.device)
        for record, features in track(maps, "Encoding photos", len(new)):
            people = People.of(record.boxes, record.kind)
            self._pooled[_key(record)] = pool_people(features, people, record.size, self.recipe)
        return [self._pooled[_key(record)] for record in records]


def _key(record: Record) -> tuple[str, Kind, bytes]:
    return record.sha256, record.kind, record.boxes.tobytes()


@dataclass(frozen=True)
class _CropSamples(Sequence[Sample]):
    """They hold whole photos, so each is decoded only as it is needed."""

    records: Sequence[Record]

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, index: int) -> Sample:  # type: ignore[override]
        record = self.records[index]
        return crop_sample(open_photo(record.path), record.boxes, record.kind)

    def __iter__(self) -> Iterator[Sample]:
        return prefetch_map(self.__getitem__, range(len(self)))


def cache_key(extractor: Extractor[Any], record: Record) -> str:
    return sha256_of(record.sha256, extractor.identity)


def feature_maps(
    extractor: Extractor[Any], records: Sequence[Record], device: str = "cpu"
) -> Iterator[tuple[Record, FeatureMap]]:
    """As the cache holds them. Threads read, encode and write a few batches ahead."""
    cache = Cache("features")

    def fetch(record: Record) -> tuple[Record, FeatureMap | Pixels]:
        if stored := cache.get(cache_key(extractor, record)):
            return record, FeatureMap(**safetensors.torch.load(stored))
        return record, extractor.resize(record.open().image)

    def encode(batch: Sequence[tuple[Record, Any]]) -> list[tuple[Record, FeatureMap]]:
        new = {record: item for record, item in batch if not isinstance(item, FeatureMap)}
        maps = dict(batch)
        for record, features in zip(new, extractor.encode([*new.values()]), strict=True):
            maps[record] = _for_cache(features)
            cache.put(cache_key(extractor, record), safetensors.torch.save(maps[record]._asdict()))
        return list(maps.items())

    batches = batched(prefetch_map(fetch, records), default_batch_size(device))
    return chain.from_iterable(prefetch_map(encode, batches, batches_in_flight(device)))


def _for_cache(features: FeatureMap | Arrays) -> FeatureMap:
    """On the CPU, and without `intermediate`, which only detectors read."""
    if not isinstance(features, FeatureMap):
        features = FeatureMap(**{name: torch.from_numpy(part) for name, part in features.items()})
    features = features._replace(intermediate=torch.empty(0))
    return FeatureMap(*(part.cpu().contiguous() for part in features))
