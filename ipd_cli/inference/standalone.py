"""A model with its detector and backbone as one ONNX file, from a photo's pixels to its verdict."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ipd_cli import __version__
from ipd_cli.detection import check_detector, feature_detector_file
from ipd_cli.detection.heads import OnePhoto, load_head
from ipd_cli.detection.layers import areas, at_least_one
from ipd_cli.detection.on_features import FeatureDetector
from ipd_cli.errors import UsageError
from ipd_cli.model.backbone import CpuBackbone, FeatureMap
from ipd_cli.model.checkpoint import Model
from ipd_cli.model.export import Exportable, export
from ipd_cli.model.extractor import Extractor, OnnxExtractor, grid_size
from ipd_cli.model.network import as_tensors
from ipd_cli.model.onnx import Arrays
from ipd_cli.model.people import People
from ipd_cli.model.ranker import Ranker
from ipd_cli.types import Kind
from ipd_cli.utils.fs import atomic_write, keep_earlier

OUTPUTS = "boxes", "scores", "leads", "confidence"


class _Features(nn.Module):
    """The backbone on a photo of any size."""

    def __init__(self, extractor: Extractor[Arrays], int8: bool) -> None:
        super().__init__()
        config = replace(extractor.config, int8=extractor.config.int8 and int8)
        self.patches, self.backbone = config.patches, CpuBackbone(config, extractor.adapter)

    def forward(self, photo: Tensor, size: Tensor) -> FeatureMap:
        columns, rows = map(at_least_one, grid_size(self.patches, size).long().unbind())
        shape = rows * self.backbone.patch, columns * self.backbone.patch
        image = photo.float().permute(2, 0, 1)[None]
        image = F.interpolate(image, shape, mode="bicubic", antialias=True)
        return self.backbone(image[0].permute(1, 2, 0).round().clamp(0, 255))


class Standalone(nn.Module):
    """What `Predictor` does with a photo, for a runtime that has no Python around it."""

    def __init__(self, model: Model, kind: Kind, detector_file: Path, int8: bool) -> None:
        super().__init__()
        config, calibration = model.card.network, model.calibration(kind)
        extractor = OnnxExtractor(config, model.adapter)
        detector = FeatureDetector(detector_file, kind, "cpu", extractor)
        self.terms = [origin.terms for origin in (*model.card.origins, *detector.card.origins)]
        self.features, self.detector_features = _Features(extractor, int8), None
        if detector.extractor is not extractor:
            self.detector_features = _Features(detector.extractor, int8)
        self.detector = OnePhoto(load_head(detector.card, kind, detector.weights))
        self.ranker = Ranker(config, calibration)
        self.ranker.network.load_state_dict(as_tensors(model.weights))

        somebody = People.from_rows(np.ones(10))
        if config.feature_recipe == 1 or len(detector.kinds) == 1:
            somebody = somebody.only(kind)
        self.unknown = nn.Buffer(torch.from_numpy(np.isnan(somebody.as_rows())))
        self.start = 0 if kind == "faces" else 4  # of its box, in a row of `People`
        self.knows_nobody = calibration.knows_nobody

    def forward(self, photo: Tensor) -> tuple[Tensor, ...]:
        size = torch.stack([torch.full((), photo.shape[axis]) for axis in (1, 0)]).double()
        features = self.features(photo, size)
        seen = self.detector_features(photo, size) if self.detector_features else features
        found = self.detector(seen.patches, seen.intermediate)
        found = torch.cat([(found[:, :8] * size.tile(4)).round(), found[:, 8:]], dim=1)
        found = found.masked_fill(self.unknown, torch.nan)
        found = found[(areas(found[:, :4]) != 0) & (areas(found[:, 4:8]) != 0)]

        # The ranker needs somebody, so in an empty photo it gets a stand-in, who is dropped again.
        count = torch.full((), found.shape[0])
        stand_in = found.new_tensor([[0, 0, 1, 1, 0, 0, 1, 1, 1, 1]])
        people = torch.cat([found, stand_in])[torch.arange(at_least_one(count))]
        maps = features.scene, features.patches, features.attention
        logits, leads, confidence = self.ranker(*maps, people, size)
        ranking = logits.sort(descending=True).indices
        ranking = ranking[ranking < count]
        boxes, scores = people[ranking, self.start : self.start + 4], logits[ranking].sigmoid()
        confidence = confidence * (count > 0) if self.knows_nobody else confidence * torch.nan
        return boxes.float(), scores.float(), leads * (count > 0), confidence.float()


def export_model(model: Model, kind: Kind, detector: str, int8: bool, path: Path) -> str:
    """Returns the terms of the file, which it also holds."""
    if model.card.network.encoder != "pooled":
        raise UsageError(f"{model.name} has the paper's network, which cannot be exported.")
    check_detector(detector, kind)
    if (detector_file := feature_detector_file(detector)) is None:
        raise UsageError(
            f"The detector {detector} cannot be exported. Add --detector bundled, --detector open "
            "or one that ipd train-detector made."
        )
    module = Standalone(model, kind, detector_file, int8)
    terms = " ".join(dict.fromkeys(filter(None, module.terms)))
    notes = {"ipd": __version__, "kind": kind, "terms": terms}
    notes["credits"] = "\n".join(model.card.credits)
    inputs = {"photo": torch.zeros(480, 720, 3, dtype=torch.uint8)}
    graph = export(Exportable(module, inputs, {"photo": (0, 1)}, OUTPUTS, notes=notes))
    atomic_write(path, graph, keep_earlier)
    return terms
