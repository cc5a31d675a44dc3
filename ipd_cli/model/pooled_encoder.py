"""The `fast` encoder: people are pooled from one frozen feature map of the whole photo."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ipd_cli.boxes import EXTERIOR, Boxes, Margins, Size, centres, clip, grow, rescale, sides
from ipd_cli.errors import UsageError
from ipd_cli.model.backbone import FeatureMap, backbone_shape
from ipd_cli.model.batch import Batch, Sample
from ipd_cli.model.config import NetworkConfig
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
GEOMETRY = 21  # features of one kind of box
LAYOUT = {1: GEOMETRY, 2: 2 * GEOMETRY + 3}  # by feature recipe


def pool_people(
    features: FeatureMap, people: People, size: Size, kind: Kind, recipe: int
) -> Sample:
    """A row per person: their regions' mean features and attention, then their layout."""
    if recipe == 1:
        people = People.of(people.boxes(kind), kind)
    regions = clip(_regions(people), size)
    layout = geometry(people.boxes(kind), size, kind) if recipe == 1 else _layout(people, size)
    left, top, right, bottom = torch.from_numpy(rescale(regions, size, (1, 1))).unbind(2)
    rows, columns = features.patches.shape[:2]
    down, across = _coverage(top, bottom, rows), _coverage(left, right, columns)
    weights = send(down[..., None] * across[..., None, :], features.patches.device)

    def mean(grid: Tensor) -> Tensor:
        return (weights.flatten(2) @ grid.flatten(0, 1).float()).flatten(1)

    appearance = mean(features.patches)
    parts = [
        appearance - appearance.mean(dim=0) / 2,  # what sets a person apart counts double
        (mean(features.attention) + 0.02).log() / 2,
        send(torch.from_numpy(layout).float(), weights.device),
    ]
    return Sample(features.scene.clone(), torch.cat(parts, dim=1).to(features.patches.dtype))


def _regions(people: People) -> Boxes:
    """(people, 3, 4). Where one of the two boxes is not known, it is guessed from the other."""
    kind: Kind = "faces" if people.known("faces").all() else "bodies"
    head, body, surroundings = (grow(people.boxes(kind), margins) for margins in REGIONS[kind])
    if people.known("bodies").all():
        body = people.bodies
    return np.stack([head, body, surroundings], axis=1)


def _layout(people: People, size: Size) -> NDArray[np.float64]:
    """The geometry of both boxes, and the detector's opinion. What is not known is 0."""
    heads, bodies = np.zeros((2, len(people), GEOMETRY))
    opinion = np.zeros((len(people), 3))
    has_heads, has_bodies = people.known("faces").all(), people.known("bodies").all()
    if has_heads:
        heads = geometry(people.heads, size, "faces")
    if has_bodies:
        bodies = geometry(people.bodies, size, "bodies")
    if has_heads and has_bodies:  # other detectors' confidences are on scales of their own
        doubt = np.log(people.confidences)
        opinion = np.column_stack([np.ones(len(people)), 2 * (1 - people.facing), 2 * doubt])
    return np.hstack([heads, bodies, opinion])


def _coverage(start: Tensor, end: Tensor, cells: int) -> Tensor:
    """The share of each interval that falls in each of `cells` equal parts of 0 to 1."""
    edges = torch.linspace(0, 1, cells + 1, dtype=start.dtype)
    inside = end[..., None].minimum(edges[1:]) - start[..., None].maximum(edges[:-1])
    return nn.functional.normalize(inside.clamp(min=0), p=1, dim=-1).float()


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
        appearance, attention, geometry = batch.people.split(self.parts, dim=1)
        appearance = self._project(self.appearance, appearance, self.dropout, batch)
        attention = self._project(self.attention, attention, self.dropout / 2, batch)
        layout = self.geometry(geometry.float())
        people = self.person(APPEARANCE_SCALE * appearance + attention + layout)
        return people, APPEARANCE_SCALE * self.scene(torch.stack(batch.scenes).float())

    def _project(self, layer: nn.Linear, features: Tensor, dropout: float, batch: Batch) -> Tensor:
        """A photo's people lose the same features, which takes a tenth of the random numbers."""
        if not (self.training and dropout):
            return layer(features.float())
        kept = torch.rand(len(batch.scenes), features.shape[1], device=features.device) >= dropout
        with reduced_precision(features.device):  # rounding is nothing beside the dropout
            return layer((features * kept[batch.owners]).float() / (1 - dropout)).float()


def geometry(boxes: Boxes, size: Size, kind: Kind) -> NDArray[np.float64]:
    """Each person's place and size, of order 1, blind to left and right and to the boxes' order."""
    count = len(boxes)
    fractions = rescale(boxes, size, (1, 1))
    left, top, right, bottom = fractions.T
    x, y = centres(fractions).T
    width, height = sides(fractions).T
    area = width * height
    log_size, log_height = np.log(area) / 2, np.log(height)
    off_centre = np.hypot(x - 0.5, y - 0.5)
    places = centres(boxes) / np.sqrt(size[0] * size[1])
    gaps = np.linalg.norm(places[:, None] - places, axis=2) + 2 * np.eye(count)

    in_the_photo = [
        4 * abs(x - 0.5),
        2 * y - 1,
        2 * top - 1,
        2 * bottom - 1,
        4 * off_centre,
        log_size + 2.5,
        log_height + 2,
        np.log(width * size[0] / (height * size[1])),
        np.minimum(20 * np.minimum(left, 1 - right), 1),  # 0 when cut off by the frame
    ]
    among_the_others = [
        log_size - log_size.max(),
        2 * (log_size - log_size.mean()),
        log_height - log_height.max(),
        2 * area / area.sum(),
        _reciprocal_rank(sides(boxes).prod(axis=1)),
        _reciprocal_rank(-off_centre.round(9)),
        4 * (off_centre - off_centre.min()),
        4 * abs(x - x.mean()),
        4 * (y - y.mean()),
        np.log(gaps.min(axis=1) / np.sqrt(area) + 0.1),  # the room around them
    ]
    of_the_photo = [np.full(count, np.log(count) - 2), np.full(count, kind == "faces")]
    return np.stack(in_the_photo + among_the_others + of_the_photo, axis=1)


def _reciprocal_rank(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """1 for the greatest, 1/2 for the next, and so on; equal values share a rank."""
    return 1 / (1 + (values > values[:, None]).sum(axis=1))
