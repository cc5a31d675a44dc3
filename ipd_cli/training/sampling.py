"""Choosing K people of each photo, for all photos at once. A K of 0 means everybody eligible."""

import torch
from torch import Tensor

from ipd_cli.model.batch import Picks


def everybody(among: Tensor) -> Picks:
    return Picks(torch.arange(among.shape[1], device=among.device).expand_as(among), among)


def at_random(among: Tensor, k: int) -> Picks:
    """K of the people marked in the (B, N) mask. Nobody comes twice until all have come once."""
    if not k:
        return everybody(among)
    shuffled = (torch.rand(among.shape, device=among.device) - 2 * among).argsort(dim=1)
    available = among.sum(dim=1, keepdim=True)
    turn = torch.arange(k, device=among.device)
    repeat = (torch.rand(len(among), k, device=among.device) * available).long()
    places = shuffled.gather(1, torch.where(turn < available, turn, repeat))
    return Picks(places, (available > 0).expand_as(places))


def lead_and_others(lead: Tensor, others: Tensor, k: int) -> Picks:
    """The person at each photo's place `lead` comes first, then K - 1 of the `others`."""
    rest = at_random(others, max(k - 1, 0))
    first = torch.ones_like(rest.mask[:, :1])
    return Picks(torch.cat([lead[:, None], rest.places], 1), torch.cat([first, rest.mask], 1))


def sample_labelled(important: Tensor, mask: Tensor, k: int) -> Picks:
    """One important person and K - 1 others, or any K where there are not both sorts."""
    if not k:
        return everybody(mask)
    others = mask & ~important
    mixed = lead_and_others(at_random(important, 1).places[:, 0], others, k)
    has_others = others.any(dim=1, keepdim=True)
    has_both = has_others & important.any(dim=1, keepdim=True)
    places = torch.where(has_both, mixed.places, at_random(mask, k).places)
    # Where everybody is important, they are given as they are: without repeats.
    once = torch.arange(k, device=mask.device) < mask.sum(dim=1, keepdim=True)
    return Picks(places, has_others | once)
