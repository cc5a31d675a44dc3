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
        """Images of one size go through the cascade together."""
        faces = [as_boxes([]) for _ in images]
        for size in {image.size for image in images if min(image.size) > SMALLEST_FACE}:
            alike = [index for index, image in enumerate(images) if image.size == size]
            found, _ = self.network.detect([images[index] for index in alike])
            for index, boxes in zip(alike, found, strict=True):
                if boxes is not None:
                    faces[index] = as_boxes(boxes)
        return faces
