"""A dataset's photos as the network takes them. Feature maps are cached by the photos' content."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import batched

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
from ipd_cli.utils.parallel import prefetch_map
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
        new = {_key(record): record for record in records if _key(record) not in self._pooled}
        by_shape = sorted(new.values(), key=lambda r: r.size[0] / r.size[1])  # for full batches
        maps = track(feature_maps(self.extractor, by_shape), "Encoding photos", len(new))
        for record, features in maps:
            people = People.of(record.boxes, record.kind)
            sample = pool_people(features, people, record.size, record.kind, self.recipe)
            self._pooled[_key(record)] = sample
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


def cache_key(extractor: FeatureExtractor, record: Record) -> str:
    return sha256_of(record.sha256, extractor.identity)


def feature_maps(
    extractor: FeatureExtractor, records: Sequence[Record]
) -> Iterator[tuple[Record, FeatureMap]]:
    """As the cache holds them. Threads read and write while the backbone works."""
    cache = Cache("features")

    def fetch(record: Record) -> tuple[Record, FeatureMap | Tensor]:
        if stored := cache.get(cache_key(extractor, record)):
            return record, FeatureMap(**safetensors.torch.load(stored))
        return record, extractor.resize(record.open().image)

    def store(record: Record, features: FeatureMap) -> None:
        cache.put(cache_key(extractor, record), safetensors.torch.save(features._asdict()))

    with ThreadPoolExecutor(1) as writer:
        writes: list[Future[None]] = []
        for batch in batched(prefetch_map(fetch, records), default_batch_size(extractor.device)):
            pixels = [item for _, item in batch if isinstance(item, Tensor)]
            fresh = iter(extractor.encode(pixels, for_cache=True))
            while writes:  # of the batch before, so that a slow disk cannot fill the memory
                writes.pop().result()
            for record, features in batch:
                if isinstance(features, Tensor):
                    features = next(fresh)
                    writes.append(writer.submit(store, record, features))
                yield record, features
