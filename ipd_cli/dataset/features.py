"""A dataset's photos as the network takes them. Feature maps are cached by the photos' content."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import safetensors.torch
import torch
from torch import Tensor

from ipd_cli.dataset.store import Record
from ipd_cli.inference.preprocess import Preprocessor
from ipd_cli.media.hashing import sha256_of
from ipd_cli.media.image import open_photo
from ipd_cli.model.adapter import Adapter
from ipd_cli.model.backbone import FeatureExtractor, FeatureMap
from ipd_cli.model.batch import Sample
from ipd_cli.model.config import NetworkConfig
from ipd_cli.model.crop_encoder import crop_sample
from ipd_cli.model.people import People
from ipd_cli.model.pooled_encoder import pool_people
from ipd_cli.types import Kind
from ipd_cli.utils.cache import Cache
from ipd_cli.utils.device import default_batch_size
from ipd_cli.utils.parallel import batched, prefetch_map
from ipd_cli.utils.progress import track


class SampleLoader:
    def __init__(
        self, config: NetworkConfig, device: torch.device, adapter: Adapter | None = None
    ) -> None:
        self.recipe = config.feature_recipe
        self.extractor = Preprocessor(config, device, adapter).extractor
        self._pooled: dict[tuple[str, Kind, bytes], Sample] = {}

    def __call__(self, records: Sequence[Record]) -> Sequence[Sample]:
        """Pooled people are small, and stay in memory for as long as this loader does."""
        if self.extractor is None:
            # Checked now, since a DataLoader's worker could not report it well.
            checks = prefetch_map(Record.check_unchanged, records)
            list(track(checks, "Checking photos", len(records)))
            return _CropSamples(records)
        keys = [(record.sha256, record.kind, record.boxes.tobytes()) for record in records]
        new = {k: record for k, record in zip(keys, records, strict=True) if k not in self._pooled}
        maps = track(feature_maps(self.extractor, list(new.values())), "Encoding photos", len(new))
        for key, (record, features) in zip(new, maps, strict=True):
            people = People.of(record.boxes, record.kind)
            self._pooled[key] = pool_people(features, people, record.size, record.kind, self.recipe)
        return [self._pooled[key] for key in keys]


@dataclass(frozen=True)
class _CropSamples(Sequence[Sample]):
    """They hold whole photos, so each is decoded only as it is needed."""

    records: Sequence[Record]

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, index: int) -> Sample:  # type: ignore[override]
        record = self.records[index]
        return crop_sample(open_photo(record.path), record.boxes, record.kind)


def cache_key(extractor: FeatureExtractor, record: Record) -> str:
    return sha256_of(record.sha256, extractor.identity)


def feature_maps(
    extractor: FeatureExtractor, records: Sequence[Record]
) -> Iterator[tuple[Record, FeatureMap]]:
    """On the CPU, and without `intermediate`, which only detectors read."""
    cache = Cache("features")

    def fetch(record: Record) -> tuple[Record, FeatureMap | Tensor]:
        if stored := cache.get(cache_key(extractor, record)):
            return record, FeatureMap(**safetensors.torch.load(stored))
        return record, extractor.resize(record.open().image)

    for batch in batched(prefetch_map(fetch, records), default_batch_size(extractor.device)):
        fresh = iter(extractor.encode([item for _, item in batch if isinstance(item, Tensor)]))
        for record, features in batch:
            if isinstance(features, Tensor):
                features = next(fresh)._replace(intermediate=torch.empty(0))
                features = FeatureMap(*(part.cpu().contiguous() for part in features))
                cache.put(cache_key(extractor, record), safetensors.torch.save(features._asdict()))
            yield record, features
