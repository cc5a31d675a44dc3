"""Find the people in a photo and rank them."""

from functools import cached_property
from pathlib import Path

import numpy as np

from ipd_cli.boxes import Boxes, Kind
from ipd_cli.detection import Detector, find_people, load_detector
from ipd_cli.devices import choose_device
from ipd_cli.model.checkpoint import load_model
from ipd_cli.model.network import predict_logits
from ipd_cli.photos import Photo
from ipd_cli.prediction import Prediction
from ipd_cli.samples import frontend_for


class Predictor:
    """A model and its detector, loaded once. Faces or bodies and the detector follow the model."""

    def __init__(
        self,
        model: str | Path = "bundled",
        *,
        people: Kind | None = None,
        detector: str | None = None,
        device: str = "auto",
    ) -> None:
        self.device = choose_device(device)
        self.model = load_model(model, self.device)
        self.kind: Kind = people or (
            "faces" if "faces" in self.model.card.calibrations else "bodies"
        )
        self.calibration = self.model.calibration(self.kind)
        self.detector_name = detector or self.model.card.detector(self.kind)
        self._frontend = frontend_for(self.model.card.network, self.device)

    @cached_property
    def detector(self) -> Detector:
        return load_detector(self.detector_name, self.kind, str(self.device))

    def __call__(self, photo: Photo, boxes: Boxes | None = None) -> Prediction:
        if boxes is None:
            (boxes,) = find_people(self.detector, [photo])
        logits = np.empty(0)
        if len(boxes):
            sample = self._frontend.sample(photo, boxes, self.kind)
            (logits,) = predict_logits(self.model.network, [sample])
        return Prediction.of(photo.size, boxes, logits, self.calibration)
