"""Faces, by MTCNN (Zhang et al., 2016), whose weights come inside facenet-pytorch."""

from collections.abc import Sequence

import torch
from facenet_pytorch import MTCNN

from ipd_cli.detection import tidy
from ipd_cli.media.image import Photo, shrink
from ipd_cli.model.people import People

LONG_SIDE = 800  # pixels
SMALLEST_FACE = 20
THRESHOLDS = [0.6, 0.7, 0.8]  # per stage; the usual 0.7 at the last lets false faces take the lead


class Mtcnn:
    def __init__(self, device: torch.device) -> None:
        # MPS lacks adaptive pooling to sizes that do not divide the input, which the cascade uses.
        device = torch.device("cpu") if device.type == "mps" else device
        options = {"min_face_size": SMALLEST_FACE, "thresholds": THRESHOLDS}
        self.network = MTCNN(select_largest=False, device=device, **options)

    def __call__(self, photos: Sequence[Photo]) -> list[People]:
        images = [shrink(photo.image, LONG_SIDE) for photo in photos]
        size, people = images[0].size, []
        if min(size) <= SMALLEST_FACE:  # the cascade fails on these
            return [People.of([], "faces") for _ in photos]
        for photo, boxes, confidences in zip(photos, *self.network.detect(images), strict=True):
            if boxes is None:
                boxes = confidences = []
            people.append(tidy(People.of(boxes, "faces", confidences), size, photo.size))
        return people
