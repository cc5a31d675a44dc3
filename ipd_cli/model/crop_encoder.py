"""POINT's own encoder: a fine-tuned ResNet on each person, their surroundings and the scene."""

from itertools import pairwise
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ipd_cli.boxes import EXTERIOR, Boxes, clip, grow, rescale
from ipd_cli.errors import UsageError
from ipd_cli.media.image import Photo, shrink
from ipd_cli.model.batch import Batch, Sample
from ipd_cli.model.config import NetworkConfig
from ipd_cli.model.hub import timm_model, timm_weights
from ipd_cli.types import Kind
from ipd_cli.utils.device import reduced_precision

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's
PHOTO_SIDE = 1500
CROP_AREA = (0.8, 0.85)  # the share of a crop that training keeps
CHUNK = 32  # people at a time, which bounds memory in crowds


def crop_sample(photo: Photo, boxes: Boxes, kind: Kind) -> Sample:
    """The photo's bytes, and each person's interior and exterior box as fractions of it."""
    pixels = torch.from_numpy(np.array(shrink(photo.image, PHOTO_SIDE)))
    regions = np.stack([boxes, clip(grow(boxes, EXTERIOR[kind]), photo.size)], axis=1)
    fractions = rescale(regions, photo.size, (1, 1))
    return Sample(pixels.permute(2, 0, 1), torch.from_numpy(fractions).float())


class CropEncoder(nn.Module):
    """Crops are cut where the network runs. As in POINT, the added layers have no activations."""

    batch_size = 4

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.backbone, self.side = config.crop_backbone, config.crop_side
        self.resnet = _empty_resnet(self.backbone)
        self.location = nn.Sequential()
        for channels in pairwise((1, 10, 32, 64, 128, 256)):
            halve = nn.MaxPool2d(2, ceil_mode=True)  # rounding up, as the ResNet does
            self.location.extend([nn.Conv2d(*channels, 5, padding=2), halve])
        self.person = nn.Sequential(
            nn.Conv2d(2 * self.resnet.num_features + 256, 1024, 3, padding=1),
            nn.MaxPool2d(3, stride=2),
            *_to_vector(1024, config.width),
        )
        self.scene = nn.Sequential(*_to_vector(self.resnet.num_features, config.width))

    def load_pretrained(self) -> None:
        self.resnet.load_state_dict(timm_weights(self.backbone, self.resnet))

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        photos, regions = batch.scenes, batch.people  # regions: (P, interior and exterior, 4)
        if self.training:
            photos, regions = flip_at_random(photos, regions, batch.owners)
        whole = regions.new_tensor([0, 0, 1, 1]).expand(len(photos), 1, 4)
        everyone = torch.arange(len(photos), device=regions.device)
        with reduced_precision(regions.device):
            scenes = self.scene(self._features(photos, whole, everyone))
            chunks = zip(regions.split(CHUNK), batch.owners.split(CHUNK), strict=True)
            people = torch.cat([self._people(photos, *chunk) for chunk in chunks])
        return people.float(), scenes.float()

    def _people(self, photos: list[Tensor], regions: Tensor, owners: Tensor) -> Tensor:
        where = self.location(location_maps(regions[:, 0], self.side))
        features = torch.cat([self._features(photos, regions, owners), where], dim=1)
        return self.person(features.contiguous(memory_format=torch.channels_last))

    def _features(self, photos: list[Tensor], regions: Tensor, owners: Tensor) -> Tensor:
        """(P, R, 4) regions give (P, R * channels, 7, 7)."""
        crops = cut(photos, random_part(regions) if self.training else regions, owners, self.side)
        mean, std = (crops.new_tensor(values)[:, None, None] for values in (MEAN, STD))
        crops = ((crops / 255 - mean) / std).contiguous(memory_format=torch.channels_last)
        return self.resnet(crops).unflatten(0, regions.shape[:2]).flatten(1, 2)


def _empty_resnet(name: str) -> Any:
    from timm.models import ResNet

    if not isinstance(resnet := timm_model(name), ResNet):
        raise UsageError(f"crop_backbone must be a ResNet, such as resnet18.a1_in1k, not {name}.")
    resnet.reset_classifier(0, global_pool="")
    return resnet


def _to_vector(channels: int, width: int) -> list[nn.Module]:
    convolution = nn.Conv2d(channels, 256, 3, padding=1)
    return [convolution, nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(256, width)]


def flip_at_random(
    photos: list[Tensor], regions: Tensor, owners: Tensor
) -> tuple[list[Tensor], Tensor]:
    """Each photo is mirrored as a whole, boxes included, or not at all."""
    flips = torch.rand(len(photos)) < 0.5
    left, top, right, bottom = regions.unbind(-1)
    mirrored = torch.stack([1 - right, top, 1 - left, bottom], dim=-1)
    regions = torch.where(flips.to(owners.device)[owners, None, None], mirrored, regions)
    return [p.flip(-1) if flip else p for p, flip in zip(photos, flips, strict=True)], regions


def random_part(regions: Tensor) -> Tensor:
    start, sides = regions[..., :2], regions[..., 2:] - regions[..., :2]
    scale = torch.empty_like(start[..., :1]).uniform_(*CROP_AREA).sqrt()
    start = start + torch.rand_like(start) * (1 - scale) * sides
    return torch.cat([start, start + scale * sides], dim=-1)


def cut(photos: list[Tensor], regions: Tensor, owners: Tensor, side: int) -> Tensor:
    """(P, R, 4) fractions give (P * R, 3, side, side), from the photo that `owners` names."""
    crops = []
    for owner, boxes in zip(owners.tolist(), regions.tolist(), strict=True):
        height, width = photos[owner].shape[1:]
        for x1, y1, x2, y2 in boxes:
            left, top = min(round(x1 * width), width - 1), min(round(y1 * height), height - 1)
            right, bottom = max(round(x2 * width), left + 1), max(round(y2 * height), top + 1)
            window = photos[owner][None, :, top:bottom, left:right].float()
            crops.append(F.interpolate(window, (side, side), mode="bilinear", antialias=True))
    return torch.cat(crops)


def location_maps(boxes: Tensor, side: int) -> Tensor:
    """(P, 1, side, side): 1 inside the box and 0 elsewhere, over the whole photo."""
    edges = torch.arange(side, device=boxes.device)
    start, end = (boxes[:, :2, None] * side).floor(), boxes[:, 2:, None] * side
    columns, rows = ((edges >= start) & (edges < end)).unbind(1)
    return (rows[:, :, None] & columns[:, None])[:, None].float()
