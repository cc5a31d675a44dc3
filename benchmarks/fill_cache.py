"""Makes all of a dataset's features look cached, by linking its first photo's under every key."""

import sys

import torch

from ipd_cli.cache import Cache
from ipd_cli.dataset.store import read_datasets
from ipd_cli.feature_maps import cache_key, feature_maps
from ipd_cli.model.backbone import Backbone
from ipd_cli.model.config import NetworkConfig

if __name__ == "__main__":
    first, *rest = read_datasets(sys.argv[1:])[0].records
    backbone, cache = Backbone(NetworkConfig(), torch.device("cpu")), Cache("features")
    list(feature_maps(backbone, [first]))
    for record in rest:
        link = cache.path(cache_key(backbone, record))
        link.parent.mkdir(exist_ok=True)
        link.hardlink_to(cache.path(cache_key(backbone, first)))
