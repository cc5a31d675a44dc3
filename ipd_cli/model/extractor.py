"""Photos of any shapes through a backbone, which is loaded when it is first needed.

On a CPU that is an ONNX graph, and its maps are arrays. `backbone.TorchExtractor` is for GPUs.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ipd_cli.boxes import Size
from ipd_cli.media.hashing import sha256_of
from ipd_cli.media.image import Photo
from ipd_cli.model.checkpoint import Weights, digests
from ipd_cli.model.config import NetworkConfig
from ipd_cli.model.onnx import Arrays, Graph
from ipd_cli.utils.parallel import prefetch_map

CACHE_VERSION = 5  # of decoding and `FeatureMap`; cached maps of other versions are not used

type Pixels = NDArray[np.uint8]  # (height, width, 3)


def grid_size(patches: int, shape: Any) -> Any:
    """The columns and rows of about so many patches, for an array or tensor of width and height."""
    return ((patches * shape / shape[[1, 0]]) ** 0.5).round().clip(1, patches)


class Extractor[Map](ABC):
    def __init__(self, config: NetworkConfig, adapter: Weights, precision: str) -> None:
        self.config, self.adapter = config, adapter
        self.tokens = config.backbone, config.patches, digests(adapter)  # all that a detector needs
        self.identity = sha256_of(CACHE_VERSION, self.tokens, config.attention_layers, precision)

    def __call__(self, photos: Sequence[Photo]) -> list[Map]:
        """Each photo keeps its map, so that a detector and a ranker can share it."""
        new = [photo for photo in photos if self.identity not in photo.feature_maps]
        pixels = [self.resize(photo.image) for photo in new]
        for photo, features in zip(new, self.encode(pixels), strict=True):
            photo.feature_maps[self.identity] = features
        return [photo.feature_maps[self.identity] for photo in photos]

    def resize(self, image: Image.Image, shape: Size | None = None) -> Pixels:
        """To a whole number of patches, in its own shape or this one."""
        columns, rows = map(int, grid_size(self.config.patches, np.array(shape or image.size)))
        size = columns * self.patch, rows * self.patch
        return np.array(image.resize(size, Image.Resampling.BICUBIC))

    @property
    @abstractmethod
    def patch(self) -> int:
        """Pixels along its side."""

    @abstractmethod
    def encode(self, pixels: Sequence[Pixels]) -> list[Map]: ...


class OnnxExtractor(Extractor[Arrays]):
    """A map has the fields of `FeatureMap`."""

    def __init__(self, config: NetworkConfig, adapter: Weights) -> None:
        super().__init__(config, adapter, "int8" if config.is_quantised else "float32")
        identity = config.backbone, config.attention_layers, config.is_quantised, digests(adapter)
        builder = "ipd_cli.model.backbone:exportable_backbone"
        self.graph = Graph(builder, config, adapter, identity=identity)

    @property
    def patch(self) -> int:
        return int(self.graph.notes["patch"])

    def encode(self, pixels: Sequence[Pixels]) -> list[Arrays]:
        return list(prefetch_map(self.graph, ({"pixels": one} for one in pixels)))


def new_extractor(config: NetworkConfig, adapter: Weights, device: str) -> Extractor[Any]:
    if device == "cpu":
        return OnnxExtractor(config, adapter)
    from ipd_cli.model.backbone import TorchExtractor

    return TorchExtractor(config, adapter, device)
