"""Detectors that read a backbone's feature map, and so can share its pass with the ranker."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ipd_cli.detection import tidy
from ipd_cli.errors import UsageError
from ipd_cli.media.image import Photo
from ipd_cli.model.checkpoint import Origin, load_weights
from ipd_cli.model.config import DEFAULT_BACKBONE, NetworkConfig
from ipd_cli.model.extractor import Extractor, new_extractor
from ipd_cli.model.onnx import Graph
from ipd_cli.model.people import People
from ipd_cli.types import Kind
from ipd_cli.utils.parallel import map_in_groups


@dataclass(frozen=True)
class DetectorCard:
    patches: int
    origins: list[Origin]
    backbone: str = DEFAULT_BACKBONE
    head: Literal["boxes", "people"] = "boxes"
    int8: bool = False  # on its own; beside a ranker, it reads the ranker's maps

    @property
    def config(self) -> NetworkConfig:
        return NetworkConfig(backbone=self.backbone, patches=self.patches, int8=self.int8)


class FeatureDetector:
    def __init__(self, path: Path, kind: Kind, device: str, shared: Extractor[Any] | None) -> None:
        self.card, weights, adapter = load_weights(path, DetectorCard)
        self.weights = {name: weight.astype(np.float32) for name, weight in weights.items()}
        self.kind, self.kinds = kind, {origin.people for origin in self.card.origins}
        if kind not in self.kinds:
            raise UsageError(f"{path} was not trained to find {kind}. Choose another --detector.")
        self.extractor = new_extractor(self.card.config, adapter, device)
        if (
            shared
            and type(shared) is type(self.extractor)
            and shared.tokens == self.extractor.tokens
        ):
            self.extractor = shared
        if device == "cpu":
            identity = self.card.backbone, kind if self.card.head == "boxes" else None
            builder = "ipd_cli.detection.heads:exportable_detector"
            self.graph, self.head = Graph(builder, self.card, kind, identity=identity), None
        else:
            from ipd_cli.detection.heads import load_head

            self.head = load_head(self.card, kind, self.weights).to(device)

    def __call__(self, photos: Sequence[Photo]) -> list[People]:
        maps = self.extractor(photos)
        if self.head is None:
            weights = {f"head.{name}": weight for name, weight in self.weights.items()}
            found = [self.graph(features | weights)["people"] for features in maps]
        else:
            found = map_in_groups(self._on_torch, maps, key=lambda features: features.size)
        return [self._tidy(rows, photo) for rows, photo in zip(found, photos, strict=True)]

    def _on_torch(self, maps: list[Any]) -> list[Any]:
        assert self.head
        return [rows.numpy() for rows in self.head.detect(maps[0].stack(maps))]

    def _tidy(self, rows: Any, photo: Photo) -> People:
        people = People.from_rows(rows)
        if len(self.kinds) == 1:  # the other box was never trained
            people = people.only(self.kind)
        return tidy(people, (1, 1), photo.size)
