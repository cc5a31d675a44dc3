"""Faces, by MTCNN (Zhang et al., 2016), whose weights come inside facenet-pytorch."""

from collections.abc import Sequence

import torch
from facenet_pytorch import MTCNN
from PIL import Image

from ipd_cli.boxes import Boxes, as_boxes

SMALLEST_FACE = 20  # pixels
THRESHOLDS = [0.6, 0.7, 0.8]  # per stage; the usual 0.7 at the last lets false faces take the lead


class Mtcnn:
    long_side = 800

    def __init__(self, device: torch.device) -> None:
        # MPS lacks adaptive pooling to sizes that do not divide the input, which the cascade uses.
        device = torch.device("cpu") if device.type == "mps" else device
        self.network = MTCNN(
            min_face_size=SMALLEST_FACE, thresholds=THRESHOLDS, select_largest=False, device=device
        )

    def __call__(self, images: Sequence[Image.Image]) -> list[Boxes]:
        if min(images[0].size) <= SMALLEST_FACE:  # the cascade fails on these
            return [as_boxes([]) for _ in images]
        found, _ = self.network.detect(list(images))
        return [as_boxes([] if boxes is None else boxes) for boxes in found]
