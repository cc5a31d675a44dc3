"""The backbone's maps of a dataset's photos, cached by content and by the backbone's settings."""

from collections.abc import Iterator, Sequence

import safetensors.torch
import torch
from torch import Tensor

from ipd_cli.cache import Cache
from ipd_cli.dataset.store import Record
from ipd_cli.digests import digest_of
from ipd_cli.model.backbone import Backbone, FeatureMap
from ipd_cli.streams import map_ahead


def cache_key(backbone: Backbone, record: Record, midway: bool = False) -> str:
    return digest_of(record.digest, backbone.identity, midway)


def feature_maps(
    backbone: Backbone, records: Sequence[Record], *, midway: bool = False
) -> Iterator[FeatureMap]:
    """Only the box head reads `midway`, so it is left empty, and off the disk, unless asked for."""
    cache = Cache("features")

    def fetch(record: Record) -> FeatureMap | Tensor:
        for whole in (True,) if midway else (False, True):
            if stored := cache.get(cache_key(backbone, record, whole)):
                return FeatureMap(**safetensors.torch.load(stored))
        return backbone.pixels(record.open().image)

    for record, features in zip(records, map_ahead(fetch, records), strict=True):
        if isinstance(features, Tensor):
            features = backbone(features)
            features = features if midway else features._replace(midway=torch.empty(0))
            cache.put(
                cache_key(backbone, record, midway), safetensors.torch.save(features._asdict())
            )
        yield features
