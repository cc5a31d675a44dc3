"""What the detectors that read a feature map share. Their lengths are in patches."""

import torch
from torch import Tensor, nn

CELLS = 2  # along each side of a patch


class MixerBlock(nn.Module):
    """Mixes each patch of a (B, rows, columns, width) grid with its neighbours."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.mix = nn.Conv2d(width, width, 5, padding=2, groups=width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )

    def forward(self, grid: Tensor) -> Tensor:
        return grid + self.mlp(grid + self.mix(grid.permute(0, 3, 1, 2)).permute(0, 2, 3, 1))


def trunk(channels: int, width: int, blocks: int) -> nn.Sequential:
    """From a map's intermediate and final patches, side by side."""
    projection, mixers = nn.Linear(2 * channels, width), [MixerBlock(width) for _ in range(blocks)]
    return nn.Sequential(projection, *mixers, nn.LayerNorm(width))


def as_cells(patches: Tensor) -> Tensor:
    """Shares out the channels of each of (..., rows, columns) patches among its cells."""
    return nn.functional.pixel_shuffle(patches.movedim(-1, -3), CELLS).movedim(-3, -1)


def cell_centres(logits: Tensor) -> Tensor:
    """The x and y of each of (..., rows, columns) cells, as (rows, columns, 2)."""
    y, x = ((torch.arange(n, device=logits.device) + 0.5) / CELLS for n in logits.shape[-2:])
    return torch.stack(torch.meshgrid(x, y, indexing="xy"), dim=2)


def is_peak(logits: Tensor) -> Tensor:
    return logits == nn.functional.max_pool2d(logits[None], 3, stride=1, padding=1)[0]


def centres_and_sides(boxes: Tensor) -> tuple[Tensor, Tensor]:
    return (boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]


def corners(centres: Tensor, sides: Tensor) -> Tensor:
    return torch.cat([centres - sides / 2, centres + sides / 2], dim=-1)
