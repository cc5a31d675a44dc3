"""The detector of formats 1 and 2, which finds faces or bodies but does not tie them together.

Each cell says, for each kind of box, how near it is to a person's centre and where that person's
edges are.
"""

import torch
from torch import Tensor, nn

from ipd_cli.boxes import Size
from ipd_cli.detection.layers import (
    CELLS,
    as_cells,
    as_fractions,
    at_least_one,
    cell_centres,
    corners,
    is_peak,
    overlaps,
    trunk,
    unrepeated,
)
from ipd_cli.model.backbone import FeatureMap
from ipd_cli.types import Kind
from ipd_cli.utils.device import reduced_precision

KINDS: tuple[Kind, ...] = ("faces", "bodies")
WIDTH = 128
CONFIDENCE: dict[Kind, float] = {"faces": 0.3, "bodies": 0.35}
DUPLICATE_IOU: dict[Kind, float] = {"faces": 0.3, "bodies": 0.35}


class BoxHead(nn.Module):
    def __init__(self, channels: int, kind: Kind) -> None:
        super().__init__()
        self.kind = kind
        self.body = trunk(channels, WIDTH, blocks=2)
        self.out = nn.Linear(WIDTH, len(KINDS) * 5 * CELLS**2)

    @torch.no_grad()
    def detect(self, features: FeatureMap) -> list[Tensor]:
        """The rows of `People` in each photo, with boxes as fractions of it."""
        grid = torch.cat([features.intermediate, features.patches], dim=3).float()
        with reduced_precision(grid.device):
            grid = self.body(grid)
        cells = as_cells(self.out(grid.float())).cpu().unflatten(3, (len(KINDS), 5))
        return [self._decode(own, features.size) for own in cells[..., KINDS.index(self.kind), :]]

    def _decode(self, own: Tensor, size: Size) -> Tensor:
        logits, offsets, log_sides = own[..., 0], own[..., 1:3], own[..., 3:]
        boxes = corners(cell_centres(logits) + offsets, log_sides.clamp(max=5).exp())
        found = (is_peak(logits) & (logits.sigmoid() > CONFIDENCE[self.kind])).flatten()
        logits = logits.flatten().masked_fill(~found, -torch.inf)
        logits, surest = logits.topk(at_least_one(found.sum()))
        boxes = boxes.flatten(0, 1)[surest]
        shared, covered = overlaps(boxes)
        kept = unrepeated(shared > DUPLICATE_IOU[self.kind] * covered, found[surest])
        boxes, chances = as_fractions(boxes, size), logits.sigmoid()[:, None]
        unknown = torch.full_like(boxes, torch.nan)
        if self.kind == "faces":
            return torch.cat([boxes, unknown, torch.ones_like(chances), chances], 1).double()[kept]
        return torch.cat([unknown, boxes, unknown[:, :1], chances], 1).double()[kept]
