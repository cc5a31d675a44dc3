"""The `fast` encoder: people are pooled from one frozen feature map of the whole photo."""

import numpy as np
import torch
from torch import Tensor, nn

from ipd_cli.boxes import EXTERIOR, Boxes, Margins, Size, clip, grow, rescale
from ipd_cli.choices import Kind
from ipd_cli.devices import reduced_precision
from ipd_cli.model.backbone import CHANNELS, HEADS, PREFIX, FeatureMap
from ipd_cli.model.batch import Batch, Sample
from ipd_cli.model.config import NetworkConfig
from ipd_cli.model.geometry import FEATURES, geometry

# The head, the body and the surroundings, from either kind of box.
REGIONS: dict[Kind, tuple[Margins, ...]] = {
    "faces": ((0, 0, 0, 0), (1, 0, 1, 3), EXTERIOR["faces"]),
    "bodies": ((-0.2, 0, -0.2, -0.75), (0, 0, 0, 0), EXTERIOR["bodies"]),
}

# Appearance has by far the most numbers, and would drown attention and geometry at full scale.
APPEARANCE_SCALE = 0.3


def pool_people(features: FeatureMap, boxes: Boxes, size: Size, kind: Kind) -> Sample:
    """A row per person: their regions' mean features and attention, then their geometry."""
    regions = np.stack([clip(grow(boxes, margins), size) for margins in REGIONS[kind]], axis=1)
    left, top, right, bottom = torch.from_numpy(rescale(regions, size, (1, 1))).unbind(2)
    rows, columns = features.patches.shape[:2]
    weights = (
        _coverage(top, bottom, rows)[..., None] * _coverage(left, right, columns)[..., None, :]
    )

    def mean(grid: Tensor) -> Tensor:
        return (weights.flatten(2) @ grid.flatten(0, 1).float()).flatten(1)

    appearance = mean(features.patches)
    parts = [
        appearance - appearance.mean(dim=0) / 2,  # what sets a person apart counts double
        (mean(features.attention) + 0.02).log() / 2,
        torch.from_numpy(geometry(boxes, size, kind)).float(),
    ]
    return Sample(features.scene.clone(), torch.cat(parts, dim=1).half())


def _coverage(start: Tensor, end: Tensor, cells: int) -> Tensor:
    """The share of each interval that falls in each of `cells` equal parts of 0 to 1."""
    edges = torch.linspace(0, 1, cells + 1, dtype=start.dtype)
    inside = end[..., None].minimum(edges[1:]) - start[..., None].maximum(edges[:-1])
    return nn.functional.normalize(inside.clamp(min=0), p=1, dim=-1).float()


class PooledEncoder(nn.Module):
    photos_at_once = 16

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        width, regions = config.width, len(REGIONS["faces"])
        self.parts = [
            regions * CHANNELS,
            regions * config.attention_layers * HEADS * PREFIX,
            FEATURES,
        ]
        self.dropout = config.dropout
        self.appearance = nn.Linear(self.parts[0], width)
        self.attention = nn.Linear(self.parts[1], width)
        self.geometry = nn.Sequential(
            nn.Linear(FEATURES, width), nn.GELU(), nn.Linear(width, width)
        )
        self.person = nn.Sequential(nn.LayerNorm(width), nn.GELU())
        self.scene = nn.Sequential(nn.Dropout(config.dropout), nn.Linear(CHANNELS, width))

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        appearance, attention, geometry = batch.people.split(self.parts, dim=1)
        people = self.person(
            APPEARANCE_SCALE * self._project(self.appearance, appearance, self.dropout, batch)
            + self._project(self.attention, attention, self.dropout / 2, batch)
            + self.geometry(geometry.float())
        )
        return people, APPEARANCE_SCALE * self.scene(torch.stack(batch.scenes).float())

    def _project(self, layer: nn.Linear, features: Tensor, dropout: float, batch: Batch) -> Tensor:
        """A photo's people lose the same features, which takes a tenth of the random numbers."""
        if not (self.training and dropout):
            return layer(features.float())
        kept = torch.rand(len(batch.scenes), features.shape[1], device=features.device) >= dropout
        with reduced_precision(features.device):  # rounding is nothing beside the dropout
            return layer((features * kept[batch.owners]).float() / (1 - dropout)).float()
