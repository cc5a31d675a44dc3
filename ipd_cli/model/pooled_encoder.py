"""The `fast` encoder: people are pooled from one frozen feature map of the whole photo."""

import torch
from torch import Tensor, nn

from ipd_cli.boxes import EXTERIOR, Margins, Size
from ipd_cli.errors import UsageError
from ipd_cli.model.backbone import FeatureMap, backbone_shape
from ipd_cli.model.batch import Batch, Sample
from ipd_cli.model.config import NetworkConfig
from ipd_cli.model.geometry import GEOMETRY, geometry
from ipd_cli.model.people import People
from ipd_cli.types import Kind
from ipd_cli.utils.device import reduced_precision, send

# The head, the body and the surroundings, from either kind of box.
REGIONS: dict[Kind, tuple[Margins, ...]] = {
    "faces": ((0, 0, 0, 0), (1, 0, 1, 3), EXTERIOR["faces"]),
    "bodies": ((-0.2, 0, -0.2, -0.75), (0, 0, 0, 0), EXTERIOR["bodies"]),
}

# Appearance has by far the most numbers, and would drown attention and geometry at full scale.
APPEARANCE_SCALE = 0.3
LAYOUT = {1: GEOMETRY, 2: 2 * GEOMETRY + 3}  # by feature recipe


def pool_people(features: FeatureMap, people: People, size: Size, recipe: int) -> Sample:
    """Recipe 1 is for people with one kind of box."""
    return pool(features, torch.from_numpy(people.as_rows()), torch.tensor(size).double(), recipe)


def pool(features: FeatureMap, people: Tensor, size: Tensor, recipe: int) -> Sample:
    """A row per person: their regions' mean features and attention, then their layout."""
    boxes = torch.stack([people[:, :4], people[:, 4:8]])  # the heads, then the bodies
    known = ~boxes.isnan().any(dim=2, keepdim=True).any(dim=1, keepdim=True)
    left, top, right, bottom = (_regions(boxes, known) / size.tile(2)).clamp(0, 1).unbind(2)
    rows, columns = features.patches.shape[:2]
    down, across = _coverage(top, bottom, rows), _coverage(left, right, columns)
    weights = send(down[..., None] * across[..., None, :], features.patches.device)

    def mean(grid: Tensor) -> Tensor:
        return (weights.flatten(2) @ grid.flatten(0, 1).float()).flatten(1)

    appearance = mean(features.patches)
    parts = [
        appearance - appearance.mean(dim=0) / 2,  # what sets a person apart counts double
        (mean(features.attention) + 0.02).log() / 2,
        send(_layout(people, boxes, known, size, recipe).float(), weights.device),
    ]
    return Sample(features.scene.clone(), torch.cat(parts, dim=1).to(features.patches.dtype))


def _regions(boxes: Tensor, known: Tensor) -> Tensor:
    """(people, 3, 4). Where one of the two boxes is not known, it is guessed from the other."""
    outwards = boxes.new_tensor(list(REGIONS.values())) * boxes.new_tensor([-1, -1, 1, 1])
    sides = (boxes[..., 2:] - boxes[..., :2]).tile(2)
    from_heads, from_bodies = boxes[:, :, None] + sides[:, :, None] * outwards[:, None]
    head, body, surroundings = torch.where(known[0], from_heads, from_bodies).unbind(1)
    return torch.stack([head, torch.where(known[1], boxes[1], body), surroundings], dim=1)


def _layout(people: Tensor, boxes: Tensor, known: Tensor, size: Tensor, recipe: int) -> Tensor:
    """The geometry of both boxes, and the detector's opinion. What is not known is 0."""
    heads, bodies = geometry(boxes, size).masked_fill(~known, 0)
    if recipe == 1:
        return heads + bodies
    facing, confidence = people[:, 8], people[:, 9]
    opinion = torch.stack([torch.ones_like(facing), 2 * (1 - facing), 2 * confidence.log()], dim=1)
    # Other detectors give one box, and their confidences are on scales of their own.
    return torch.cat([heads, bodies, opinion.masked_fill(~known.all(), 0)], dim=1)


def _coverage(start: Tensor, end: Tensor, cells: int) -> Tensor:
    """The share of each interval that falls in each of `cells` equal parts of 0 to 1."""
    edges = torch.arange(cells + 1).to(start.dtype)
    edges = edges / edges[-1]
    inside = end[..., None].minimum(edges[1:]) - start[..., None].maximum(edges[:-1])
    inside = inside.clamp(min=0)
    return (inside / inside.sum(dim=-1, keepdim=True).clamp(min=1e-12)).float()


class PooledEncoder(nn.Module):
    batch_size = 16

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        width, regions = config.width, len(REGIONS["faces"])
        _, channels, depth, maps = backbone_shape(config.backbone)
        if config.attention_layers > depth:
            raise UsageError(f"attention_layers can be at most {depth} with this backbone.")
        layout = LAYOUT[config.feature_recipe]
        self.parts = [regions * channels, regions * config.attention_layers * maps, layout]
        self.dropout = config.dropout
        self.appearance = nn.Linear(self.parts[0], width)
        self.attention = nn.Linear(self.parts[1], width)
        layers = nn.Linear(layout, width), nn.GELU(), nn.Linear(width, width)
        self.geometry = nn.Sequential(*layers)
        self.person = nn.Sequential(nn.LayerNorm(width), nn.GELU())
        self.scene = nn.Sequential(nn.Dropout(config.dropout), nn.Linear(channels, width))

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        appearance, attention, layout = batch.people.split(self.parts, dim=1)
        appearance = self._project(self.appearance, appearance, self.dropout, batch)
        attention = self._project(self.attention, attention, self.dropout / 2, batch)
        layout = self.geometry(layout.float())
        people = self.person(APPEARANCE_SCALE * appearance + attention + layout)
        return people, APPEARANCE_SCALE * self.scene(torch.stack(batch.scenes).float())

    def _project(self, layer: nn.Linear, features: Tensor, dropout: float, batch: Batch) -> Tensor:
        """A photo's people lose the same features, which takes a tenth of the random numbers."""
        if not (self.training and dropout):
            return layer(features.float())
        kept = torch.rand(len(batch.scenes), features.shape[1], device=features.device) >= dropout
        with reduced_precision(features.device):  # rounding is nothing beside the dropout
            return layer((features * kept[batch.owners]).float() / (1 - dropout)).float()
