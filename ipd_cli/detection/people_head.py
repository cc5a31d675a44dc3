"""A small detector of whole people, on the backbone's feature map. Lengths are in patches.

People are anchored at their heads, which stay apart in a crowd where bodies overlap. Each cell says
how near it is to a head's centre, and proposes that head and its body. The best proposals then
read the map around their two boxes, to correct them and to say whether they show a person. They
do so twice, since a body's feet may be out of sight the first time.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ipd_cli.boxes import Size
from ipd_cli.detection.layers import (
    CELLS,
    areas,
    as_cells,
    as_fractions,
    at_least_one,
    cell_centres,
    centres_and_sides,
    corners,
    is_peak,
    overlaps,
    size_of,
    trunk,
    unrepeated,
)
from ipd_cli.model.backbone import FeatureMap
from ipd_cli.utils.device import reduced_precision

WIDTH = 192
SAMPLED = 24  # channels that a proposal reads at each point
BODY_POINTS, HEAD_POINTS = 7, 3  # along each side of a box
PROPOSALS = 300  # at most
REFINEMENTS = 2
LEAST_HEAT = 0.06  # of a proposal
CONFIDENCE = 0.3
# Two detections are one person if they share so much of the smaller head, or if the less sure one
# shows no face and their bodies have this IoU.
SAME_HEAD, SAME_BODY = 0.7, 0.6  # the heads of a couple who kiss can share half


class Guesses(NamedTuple):
    """Of each cell, or of each proposal, in a batch of photos."""

    logits: Tensor
    heads: Tensor
    bodies: Tensor


class PeopleHead(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.trunk = trunk(channels, WIDTH, blocks=3)
        self.cells = nn.Linear(WIDTH, 9 * CELLS**2)
        self.sampled = nn.Linear(WIDTH, SAMPLED)
        self.contents = nn.Linear(SAMPLED * (BODY_POINTS**2 + HEAD_POINTS**2), WIDTH)
        self.shape = nn.Linear(13, WIDTH)
        self.judge = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * WIDTH), nn.GELU(), nn.Linear(2 * WIDTH, WIDTH)
        )
        self.corrections = nn.Linear(WIDTH, 10)
        with torch.no_grad():  # start with few people: upright, a patch to a head, and turned away
            self.cells.weight *= 0.1
            start = torch.tensor([-4, 0, 0, 0, 0, 0.2, -0.3, 0.2, 1.3])
            self.cells.bias.copy_(start.repeat_interleave(CELLS**2))
            self.corrections.weight.zero_()
            self.corrections.bias.copy_(torch.tensor([1, -1, 0, 0, 0, 0, 0, 0, 0, 0]))

    def forward(self, features: FeatureMap) -> tuple[Tensor, Guesses]:
        """The (B, rows, columns, WIDTH) grid that `refine` reads, and what each cell proposes."""
        grid = torch.cat([features.intermediate, features.patches], dim=3).float()
        with reduced_precision(grid.device):
            grid = self.trunk(grid).float()
        logits, offsets, log_sides, log_reach = as_cells(self.cells(grid)).split([1, 2, 2, 4], 3)
        logits, sides = logits.squeeze(3), log_sides.clamp(-3, 5).exp()
        scale = sides.detach().mean(dim=3, keepdim=True)  # a body is measured in heads
        centres = cell_centres(logits) + offsets * (scale / 2).clamp(min=0.5)
        before, after = (log_reach.clamp(-3, 4).exp() * scale).chunk(2, dim=3)
        bodies = torch.cat([centres.detach() - before, centres.detach() + after], dim=3)
        return grid, Guesses(logits, corners(centres, sides), bodies)

    def refine(self, grid: Tensor, proposals: Guesses) -> tuple[Guesses, Tensor]:
        """Also returns the logits of "the face shows"."""
        frame = size_of(grid).tile(2)
        heads, bodies = proposals.heads, proposals.bodies.clamp(min=0).minimum(frame)
        head_centres, head_sides = centres_and_sides(heads)
        body_centres, body_sides = centres_and_sides(bodies)
        body_sides = body_sides.clamp(min=0.1)

        sampled = self.sampled(grid)
        in_body = _sample(sampled, body_centres, 1.4 * body_sides, BODY_POINTS)
        in_head = _sample(sampled, head_centres, 1.5 * head_sides, HEAD_POINTS)
        head_place = (head_centres - body_centres) / body_sides
        to_edges = ((bodies - frame * frame.new_tensor([0, 0, 1, 1])).abs() / 2).clamp(max=1)
        shape = [proposals.logits[..., None], head_sides.log(), body_sides.log(), head_place]
        shape += [to_edges, 2 * head_centres / frame[:2] - 1]
        person = _sample(grid, head_centres, head_sides, 1) + self.shape(torch.cat(shape, dim=2))
        person = person + self.contents(torch.cat([in_body, in_head], dim=2))
        corrections = self.corrections(person + self.judge(person))

        logits, facing, head_shifts, body_shifts = corrections.split([1, 1, 4, 4], dim=2)
        heads = heads + 0.4 * (head_shifts / 4).tanh() * head_sides.tile(2)
        growth = (0.2 * body_shifts).clamp(-2.0, 1.5).exp() * frame.new_tensor(
            [-0.5, -0.5, 0.5, 0.5]
        )
        bodies = body_centres.tile(2) + growth * body_sides.tile(2)
        return Guesses(proposals.logits + logits.squeeze(2), heads, bodies), facing.squeeze(2)

    @torch.no_grad()
    def detect(self, features: FeatureMap) -> list[Tensor]:
        """The rows of `People` in each photo, with boxes as fractions of it."""
        grid, cells = self(features)
        proposals, mask = propose(cells)
        for _ in range(REFINEMENTS):
            refined, facing = self.refine(grid, proposals)
            proposals = moved(proposals, refined)
        return decode(refined, facing, mask, features.size)


def _sample(grid: Tensor, centres: Tensor, sides: Tensor, points: int) -> Tensor:
    """The grid's values at points x points places in each box, as one row. Outside it is 0."""
    steps = (torch.arange(points, device=grid.device) + 0.5) / points - 0.5
    places = centres[:, :, None] + sides[:, :, None] * torch.cartesian_prod(steps, steps)
    places = 2 * places / size_of(grid) - 1
    values = F.grid_sample(grid.movedim(3, 1), places, align_corners=False)
    return values.transpose(1, 2).flatten(2)


def propose(cells: Guesses) -> tuple[Guesses, Tensor]:
    """The (B, N) cells that are worth a closer look, and a mask that is false at padding."""
    heat = (cells.logits.detach().sigmoid() * is_peak(cells.logits)).flatten(1)
    heat, best = heat.topk(at_least_one((heat > LEAST_HEAT).sum(dim=1).max().clamp(max=PROPOSALS)))
    photos = torch.arange(best.shape[0], device=best.device)[:, None]
    proposals = Guesses(*(part.detach().flatten(1, 2)[photos, best] for part in cells))
    return proposals, heat > LEAST_HEAT


def moved(proposals: Guesses, refined: Guesses) -> Guesses:
    return Guesses(proposals.logits, refined.heads.detach(), refined.bodies.detach())


def as_rows(guesses: Guesses, facing: Tensor) -> Tensor:
    """(B, N, 10), on the CPU: the rows of `People`."""
    chances = torch.stack([facing, guesses.logits], dim=2).sigmoid()
    return torch.cat([guesses.heads, guesses.bodies, chances], dim=2).detach().cpu().double()


def decode(guesses: Guesses, facing: Tensor, mask: Tensor, size: Size) -> list[Tensor]:
    """The likely people of each photo, once each and surest first, as fractions of the photo."""
    heads, bodies = (as_fractions(boxes, size).clamp(0, 1) for boxes in guesses[1:])
    logits = guesses.logits.masked_fill(~mask, -torch.inf)
    photos = as_rows(Guesses(logits, heads, bodies), facing)
    return [_likely_once_each(rows) for rows in photos.unbind()]


def _likely_once_each(people: Tensor) -> Tensor:
    people = people[people[:, 9].topk(at_least_one((people[:, 9] > CONFIDENCE).sum())).indices]
    heads, bodies, facing, confidence = people.split([4, 4, 1, 1], dim=1)
    smaller_head = areas(heads)[:, None].minimum(areas(heads))
    shared, covered = overlaps(bodies)
    same_head = overlaps(heads)[0] > SAME_HEAD * smaller_head
    same_body = (shared > SAME_BODY * covered) & (facing < 0.5)
    is_likely = (confidence[:, 0] > CONFIDENCE) & (areas(heads) > 0) & (areas(bodies) > 0)
    return people[unrepeated(same_head | same_body, is_likely)]
