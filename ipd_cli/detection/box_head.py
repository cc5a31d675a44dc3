"""A small detector on the frozen feature map. It finds people from the side and behind too.

Each patch is split into four cells. Each cell says, for each kind of box, how near it is to a
person's centre and where that person's edges are. Lengths are in patches.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import torch
from torch import Tensor, nn
from torchvision.ops import nms

from ipd_cli.boxes import Size
from ipd_cli.detection import Detections
from ipd_cli.errors import UsageError
from ipd_cli.media.image import Photo
from ipd_cli.model.backbone import FeatureExtractor, FeatureMap, backbone_shape
from ipd_cli.model.checkpoint import Origin, load_weights
from ipd_cli.model.config import DEFAULT_BACKBONE, NetworkConfig
from ipd_cli.types import Kind
from ipd_cli.utils.device import reduced_precision

KINDS: tuple[Kind, ...] = ("faces", "bodies")
CELLS = 2  # along each side of a patch
WIDTH = 128
BLOCKS = 2
CONFIDENCE: dict[Kind, float] = {"faces": 0.3, "bodies": 0.35}
DUPLICATE_IOU: dict[Kind, float] = {"faces": 0.3, "bodies": 0.35}


class _Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.mix = nn.Conv2d(WIDTH, WIDTH, 5, padding=2, groups=WIDTH)
        self.mlp = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * WIDTH), nn.GELU(), nn.Linear(2 * WIDTH, WIDTH)
        )

    def forward(self, grid: Tensor) -> Tensor:
        return grid + self.mlp(grid + self.mix(grid.permute(0, 3, 1, 2)).permute(0, 2, 3, 1))


class BoxHead(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        projection, blocks = nn.Linear(2 * channels, WIDTH), [_Block() for _ in range(BLOCKS)]
        self.body = nn.Sequential(projection, *blocks, nn.LayerNorm(WIDTH))
        self.out = nn.Linear(WIDTH, len(KINDS) * 5 * CELLS**2)
        with torch.no_grad():  # start with few centres, faces of one patch and upright bodies
            self.out.weight *= 0.1
            start = torch.tensor([[-4, 0, 0, 0, 0], [-4, 0, 0, 1.5, 2]])
            self.out.bias.copy_(start.flatten().repeat_interleave(CELLS**2))

    def forward(self, features: FeatureMap, kind: Kind) -> tuple[Tensor, Tensor]:
        """(rows, columns) logits of the cells, and their (rows, columns, 4) boxes."""
        device = self.out.weight.device
        grid = torch.cat([features.intermediate, features.patches], dim=2).to(device).float()[None]
        with reduced_precision(device):
            grid = self.body(grid)
        cells = nn.functional.pixel_shuffle(self.out(grid[0].float()).permute(2, 0, 1), CELLS)
        own = cells.unflatten(0, (len(KINDS), 5))[KINDS.index(kind)].permute(1, 2, 0)
        logits, offsets, log_sides = own[..., 0], own[..., 1:3], own[..., 3:]
        centres, sides = cell_centres(logits) + offsets, log_sides.clamp(max=5).exp()
        return logits, torch.cat([centres - sides / 2, centres + sides / 2], dim=2)


def cell_centres(cells: Tensor) -> Tensor:
    """(rows, columns, 2): x and y."""
    y, x = ((torch.arange(count, device=cells.device) + 0.5) / CELLS for count in cells.shape)
    return torch.stack(torch.meshgrid(x, y, indexing="xy"), dim=2)


@dataclass(frozen=True)
class DetectorCard:
    patches: int
    origins: list[Origin]
    backbone: str = DEFAULT_BACKBONE
    feature_recipe: Literal[1] = 1


class BoxHeadDetector:
    def __init__(
        self, path: Path, kind: Kind, device: torch.device, extractor: FeatureExtractor | None
    ) -> None:
        card, weights = load_weights(path, DetectorCard)
        self.head = BoxHead(backbone_shape(card.backbone).channels).to(device).eval()
        self.head.load_state_dict(weights)
        if kind not in {origin.people for origin in card.origins}:
            raise UsageError(f"{path} was not trained to find {kind}. Choose another --detector.")
        needed = {key: getattr(card, key) for key in ("backbone", "feature_recipe", "patches")}
        if extractor is None or replace(extractor.config, **needed) != extractor.config:
            extractor = FeatureExtractor(NetworkConfig(**needed), device)
        self.kind, self.extractor = kind, extractor

    def __call__(self, photos: Sequence[Photo]) -> list[Detections]:
        pairs = zip(self.extractor(photos), photos, strict=True)
        return [decode(self.head, features, self.kind, photo.size) for features, photo in pairs]


@torch.no_grad()
def decode(head: BoxHead, features: FeatureMap, kind: Kind, size: Size) -> Detections:
    logits, boxes = head(features, kind)
    peaks = logits == nn.functional.max_pool2d(logits[None], 3, stride=1, padding=1)[0]
    found = peaks & (logits.sigmoid() > CONFIDENCE[kind])
    boxes, logits = boxes[found].cpu(), logits[found].cpu()
    kept = nms(boxes, logits, DUPLICATE_IOU[kind])
    rows, columns = features.patches.shape[:2]
    return Detections.of(boxes[kept].numpy(), logits[kept].sigmoid().numpy(), (columns, rows), size)
