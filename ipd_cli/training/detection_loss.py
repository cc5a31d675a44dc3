"""What the detector of whole people learns from. Each box is trained only where it is known."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor
from torchvision.ops import generalized_box_iou_loss

from ipd_cli.boxes import SAME_PERSON_IOU, iou, match
from ipd_cli.detection.layers import CELLS, cell_centres, centres_and_sides, corners
from ipd_cli.detection.people_head import (
    REFINEMENTS,
    Guesses,
    PeopleHead,
    as_rows,
    decode,
    moved,
    propose,
)
from ipd_cli.model.backbone import FeatureMap
from ipd_cli.model.people import People

SPREAD = 0.15  # of the bump around a head's centre, as a share of its box
GUESSED_HEAD_WEIGHT = 0.1
BOX_WEIGHT = 1.5
JUDGE_WEIGHT = 0.3

type Owners = tuple[Tensor, Tensor]  # the photo, and the person in it, of some guesses


class Truth(NamedTuple):
    """(B, N) people, with NaN at padding and where something is not known."""

    heads: Tensor  # guessed where not known
    head_weights: Tensor
    bodies: Tensor
    facing: Tensor
    photo_weights: Tensor  # (B,), so that crowds do not drown the other photos
    frame: Tensor  # as a box


def detection_loss(
    head: PeopleHead, features: FeatureMap, photos: Sequence[People]
) -> tuple[Tensor, list[People]]:
    """The mean loss for true boxes in patches, and whom the head detects, in fractions."""
    grid, cells = head(features)
    truth = _truth(photos, cells.logits.detach())
    total = _cell_loss(cells, truth)
    proposals, mask = propose(cells)
    for _ in range(REFINEMENTS):
        refined, facing = head.refine(grid, proposals)
        pairs = _assign(photos, _as_people(proposals, facing, mask)).to(grid.device)
        total = total + _proposal_loss(proposals, refined, facing, mask, truth, pairs)
        proposals = moved(proposals, refined)
    found = decode(refined, facing, mask, features.size)
    return total / len(photos), [People.from_rows(rows.numpy()) for rows in found]


def _as_people(proposals: Guesses, facing: Tensor, mask: Tensor) -> list[People]:
    photos, counts = as_rows(proposals, facing).numpy(), mask.sum(dim=1).tolist()
    return [People.from_rows(rows[:count]) for rows, count in zip(photos, counts, strict=True)]


def _cell_loss(cells: Guesses, truth: Truth) -> Tensor:
    """A quality focal loss (Li et al., 2020) on the heads' centres, and GIoU on boxes near them."""
    logits, heads, bodies = (part.flatten(1, 2) for part in cells)
    heat, owners = _heat(truth.heads, cells.logits).max(dim=1)
    near = heat > 0.2
    heat = heat * near
    emphasis = _emphasis(truth.heads, truth).gather(1, owners)
    weights = truth.photo_weights[:, None] * torch.where(near, emphasis, 1)
    centre_loss = (weights * _focal_loss(logits, heat)).sum()

    shares = heat / torch.zeros_like(truth.facing).scatter_add(1, owners, heat).gather(1, owners)
    at = near.nonzero(as_tuple=True)
    box_losses = _box_losses(heads[at], bodies[at], truth, (at[0], owners[at]))
    return centre_loss + BOX_WEIGHT * ((weights * shares)[at] * box_losses).sum()


def _assign(photos: Sequence[People], proposed: Sequence[People]) -> Tensor:
    """Rows of a photo, a person and their surest proposal. The others learn to stand back."""
    rows = []
    for photo, (people, proposals) in enumerate(zip(photos, proposed, strict=True)):
        fit = likeness(people, proposals)
        pairs = match((fit > 1) * (proposals.confidences + fit / 10), above=0)
        rows += [(photo, *pair) for pair in pairs.items()]
    return torch.tensor(rows, dtype=torch.long).view(-1, 3)


def _proposal_loss(
    proposals: Guesses, refined: Guesses, facing: Tensor, mask: Tensor, truth: Truth, pairs: Tensor
) -> Tensor:
    owners, right = (pairs[:, 0], pairs[:, 1]), (pairs[:, 0], pairs[:, 2])
    weights = truth.photo_weights[:, None] * _emphasis(proposals.heads, truth) * mask
    targets = torch.zeros_like(refined.logits)
    targets[right] = 1
    losses = F.binary_cross_entropy_with_logits(refined.logits, targets, reduction="none")

    shows_face = truth.facing[owners]
    facing_losses = ~shows_face.isnan() * F.binary_cross_entropy_with_logits(
        facing[right], shows_face.nan_to_num(), reduction="none"
    )
    box_losses = _box_losses(refined.heads[right], refined.bodies[right], truth, owners)
    person_losses = BOX_WEIGHT * box_losses + JUDGE_WEIGHT * facing_losses
    return JUDGE_WEIGHT * (weights * losses).sum() + (weights[right] * person_losses).sum()


def likeness(people: People, found: People) -> NDArray[np.float64]:
    """(people, found): above 1 for the same person, by the head or, failing that, the body."""
    by_head = iou(people.heads, found.heads) / SAME_PERSON_IOU["faces"]
    by_body = iou(people.bodies, found.bodies) / SAME_PERSON_IOU["bodies"]
    return np.where(people.known("faces")[:, None], by_head, by_body)


def _truth(photos: Sequence[People], logits: Tensor) -> Truth:
    rows = np.full((len(photos), max(1, *map(len, photos)), 10), np.nan)
    for own, people in zip(rows, photos, strict=True):
        own[: len(people)] = people.as_rows()
    heads, bodies, facing, _ = logits.new_tensor(rows).split([4, 4, 1, 1], dim=2)
    head_weights = torch.where(heads[..., 0].isnan(), GUESSED_HEAD_WEIGHT, 1)
    heads = _with_guessed_heads(heads, bodies, logits)
    photo_weights = logits.new_tensor([max(len(people), 1) ** -0.5 for people in photos])
    frame = logits.new_tensor([0, 0, logits.shape[2], logits.shape[1]]) / CELLS
    return Truth(heads, head_weights, bodies, facing.squeeze(2), photo_weights, frame)


def _with_guessed_heads(heads: Tensor, bodies: Tensor, logits: Tensor) -> Tensor:
    """An unknown head is put where the detector most expects one, near the top of its body."""
    unknown = (heads[..., 0].isnan() & ~bodies[..., 0].isnan()).nonzero(as_tuple=True)
    places = cell_centres(logits).flatten(0, 1)
    centres, sides = centres_and_sides(bodies[unknown])
    side = (0.4 * sides[:, 0]).minimum(0.35 * sides[:, 1])
    centres[:, 1] = bodies[unknown][:, 1] + 0.6 * side
    reach = torch.stack([0.25 * sides[:, 0], 0.7 * side], dim=1).clamp(min=0.4 / CELLS)
    prior = -((places - centres[:, None]) / reach[:, None]).square().sum(dim=2)
    taken = _heat(heads, logits).sum(dim=1) > 0.1
    best = (prior + (logits.flatten(1) - 10 * taken)[unknown[0]]).argmax(dim=1)
    return heads.index_put(unknown, corners(places[best], side[:, None]))


def _heat(heads: Tensor, logits: Tensor) -> Tensor:
    """(B, N, cells): 1 at the cell nearest to a head's centre, falling off around it."""
    centres, sides = centres_and_sides(heads)
    spreads, places = (SPREAD * sides).clamp(min=0.4 / CELLS), cell_centres(logits)

    def along(axis: int, line: Tensor) -> Tensor:
        distances = ((line - centres[..., axis, None]) / spreads[..., axis, None]).square()
        return ((distances.amin(dim=2, keepdim=True) - distances) / 2).exp().nan_to_num()

    across, down = along(0, places[0, :, 0]), along(1, places[:, 0, 1])
    return (down[..., :, None] * across[..., None, :]).flatten(2)


def _emphasis(heads: Tensor, truth: Truth) -> Tensor:
    """Large people count for more: they are the likely leads, and mistakes there cost most."""
    usual = centres_and_sides(truth.heads)[1].nanmean(dim=(1, 2)).nan_to_num(1)
    return ((centres_and_sides(heads)[1].mean(dim=2) / usual[:, None]) ** 0.7).clamp(max=3)


def _focal_loss(logits: Tensor, targets: Tensor) -> Tensor:
    losses = F.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    return (logits.sigmoid() - targets) ** 2 * losses


def _box_losses(heads: Tensor, bodies: Tensor, truth: Truth, owners: Owners) -> Tensor:
    losses = truth.head_weights[owners] * _giou_losses(heads, truth.heads[owners], truth.frame)
    true_bodies = truth.bodies[owners]
    known = ~true_bodies[:, 0].isnan()
    body_losses = _giou_losses(bodies[known], true_bodies[known], truth.frame)
    return losses + torch.zeros_like(losses).masked_scatter(known, body_losses)


def _giou_losses(boxes: Tensor, true_boxes: Tensor, frame: Tensor) -> Tensor:
    """Where the frame cuts a person off, any edge beyond it is right."""
    clipped = boxes.clamp(frame[:2].tile(2), frame[2:].tile(2))
    cut_off = (true_boxes - frame).abs() < 0.2
    return generalized_box_iou_loss(torch.where(cut_off, clipped, boxes), true_boxes)
