"""Makes all of a dataset's features look cached, by linking its first photo's under every key."""

import sys

from ipd_cli.dataset.features import cache_key, feature_maps
from ipd_cli.dataset.store import read_datasets
from ipd_cli.model.config import NetworkConfig
from ipd_cli.model.extractor import OnnxExtractor
from ipd_cli.utils.cache import Cache

if __name__ == "__main__":
    first, *rest = read_datasets(sys.argv[1:])[0].records
    extractor, cache = OnnxExtractor(NetworkConfig(), {}), Cache("features")
    list(feature_maps(extractor, [first]))
    for record in rest:
        link = cache.path(cache_key(extractor, record))
        link.parent.mkdir(exist_ok=True)
        link.hardlink_to(cache.path(cache_key(extractor, first)))
