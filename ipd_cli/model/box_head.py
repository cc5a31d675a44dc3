"""A small detector on the frozen feature map. It finds people from the side and behind too.

Each patch is split into four cells. Each cell says, for each kind of box, how near it is to a
person's centre and where that person's edges are. Lengths are in patches.
"""

import torch
from torch import Tensor, nn

from ipd_cli.choices import Kind
from ipd_cli.devices import reduced_precision
from ipd_cli.model.backbone import CHANNELS, FeatureMap

KINDS: tuple[Kind, ...] = ("faces", "bodies")
CELLS = 2  # along each side of a patch
WIDTH = 128
BLOCKS = 2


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
    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Linear(2 * CHANNELS, WIDTH), *(_Block() for _ in range(BLOCKS)), nn.LayerNorm(WIDTH)
        )
        self.out = nn.Linear(WIDTH, len(KINDS) * 5 * CELLS**2)
        with torch.no_grad():  # start with few centres, faces of one patch and upright bodies
            self.out.weight *= 0.1
            start = torch.tensor([[-4, 0, 0, 0, 0], [-4, 0, 0, 1.5, 2]])
            self.out.bias.copy_(start.flatten().repeat_interleave(CELLS**2))

    def forward(self, features: FeatureMap, kind: Kind) -> tuple[Tensor, Tensor]:
        """(rows, columns) logits of the cells, and their (rows, columns, 4) boxes."""
        device = self.out.weight.device
        grid = torch.cat([features.midway, features.patches], dim=2).to(device).float()[None]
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
