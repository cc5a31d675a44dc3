"""Faces, by MTCNN (Zhang et al., 2016), whose weights come inside facenet-pytorch."""

from collections.abc import Sequence
from importlib.resources import files

import numpy as np
import torch
from facenet_pytorch import ONet, PNet, RNet
from facenet_pytorch.models.utils.detect_face import detect_face
from torch import nn

from ipd_cli.detection import tidy
from ipd_cli.media.image import Photo, shrink
from ipd_cli.model.people import People

LONG_SIDE = 800  # pixels
SMALLEST_FACE = 20
PYRAMID = 0.709  # from each scale to the next
THRESHOLDS = [0.6, 0.7, 0.8]  # per stage; the usual 0.7 at the last lets false faces take the lead


class Mtcnn:
    def __init__(self, device: torch.device) -> None:
        # MPS lacks adaptive pooling to sizes that do not divide the input, which the cascade uses.
        self.device = torch.device("cpu") if device.type == "mps" else device
        self.stages = [_pretrained(stage).to(self.device) for stage in (PNet, RNet, ONet)]

    @torch.no_grad()
    def __call__(self, photos: Sequence[Photo]) -> list[People]:
        images = [shrink(photo.image, LONG_SIDE) for photo in photos]
        size, people = images[0].size, []
        if min(size) <= SMALLEST_FACE:  # the cascade fails on these
            return [People.of([], "faces") for _ in photos]
        found, _ = detect_face(
            images, SMALLEST_FACE, *self.stages, THRESHOLDS, PYRAMID, self.device
        )
        for photo, rows in zip(photos, found, strict=True):
            rows = np.asarray(rows, np.float64).reshape(-1, 5)
            people.append(tidy(People.of(rows[:, :4], "faces", rows[:, 4]), size, photo.size))
        return people


def _pretrained(stage: type[nn.Module]) -> nn.Module:
    """The package's own loader fails, since torch no longer reads so old a format as mere data.

    These files are installed with the package's code, and so are trusted as far as that is.
    """
    network = stage(pretrained=False)
    with (files("facenet_pytorch") / "data" / f"{stage.__name__.lower()}.pt").open("rb") as file:
        network.load_state_dict(torch.load(file, "cpu", weights_only=False))
    return network.eval()
