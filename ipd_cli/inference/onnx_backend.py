"""Ranking on a CPU, with ONNX Runtime and without torch."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ipd_cli.media.image import Photo
from ipd_cli.model.calibration import Verdict
from ipd_cli.model.checkpoint import Model
from ipd_cli.model.extractor import OnnxExtractor
from ipd_cli.model.onnx import Graph
from ipd_cli.model.people import People
from ipd_cli.types import Kind


class OnnxBackend:
    def __init__(self, model: Model, kind: Kind) -> None:
        config, self.calibration = model.card.network, model.calibration(kind)
        self.extractor = OnnxExtractor(config, model.adapter)
        self.weights = {f"network.{name}": weight for name, weight in model.weights.items()}
        self.weights["judge.values"] = self.calibration.values
        architecture = replace(config, patches=1, int8=False), type(self.calibration).__name__
        builder = "ipd_cli.model.ranker:exportable_ranker"
        self.graph = Graph(builder, config, self.calibration, identity=architecture)

    def __call__(self, photos: Sequence[tuple[Photo, People]]) -> list[Verdict]:
        verdicts = []
        for photo, people in photos:
            (features,) = self.extractor([photo])
            given = {"people": people.as_rows(), "size": np.array(photo.size, np.float64)}
            outputs = self.graph({**features, **given, **self.weights})
            verdicts.append(Verdict.of(self.calibration, **outputs))
        return verdicts
