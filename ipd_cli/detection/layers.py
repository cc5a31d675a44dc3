"""What the detectors that read a feature map share. Their lengths are in patches."""

import torch
from torch import Tensor, nn

from ipd_cli.boxes import Size

CELLS = 2  # along each side of a patch
ROUNDS = 8  # of `unrepeated`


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


def areas(boxes: Tensor) -> Tensor:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def overlaps(boxes: Tensor) -> tuple[Tensor, Tensor]:
    """The area that each pair of (N, 4) boxes shares, and the area that it covers."""
    start, end = boxes[:, None, :2].maximum(boxes[:, :2]), boxes[:, None, 2:].minimum(boxes[:, 2:])
    width, height = (end - start).clamp(min=0).unbind(2)
    return width * height, areas(boxes)[:, None] + areas(boxes) - width * height


def unrepeated(repeats: Tensor, among: Tensor) -> Tensor:
    """Non-maximum suppression: those `among` N detections, surest first, that repeat no kept one.

    A graph cannot walk through them in turn, so all are judged at once, in rounds that each settle
    one more link of any chain of repeats (Cluster-NMS: Zheng et al., 2021).
    """
    places, kept = torch.arange(among.shape[0]), among
    repeats = (repeats & (places < places[:, None])).float()
    for _ in range(ROUNDS):
        kept = among & ((repeats * kept).sum(dim=1) == 0)
    return kept


def as_fractions(boxes: Tensor, size: Size) -> Tensor:
    """Of a map of this size."""
    return torch.stack([boxes[..., side] / size[side % 2] for side in range(4)], dim=-1)


def at_least_one(count: Tensor) -> int:
    """As a length. An export cannot see the number, so it is told that nothing will be empty."""
    length = count.clamp(min=1).item()
    torch._check(length >= 1)
    return length  # type: ignore[return-value]


def size_of(grid: Tensor) -> Tensor:
    """The columns and rows of a (B, rows, columns, width) grid, which an export leaves open."""
    return torch.stack([grid.new_full((), side) for side in (grid.shape[2], grid.shape[1])])
