"""The objective of Hong, Li and Zheng (CVPR 2020), Eq. 1-7.

`scores` are the paper's z+, the probability of "important". They have a row per photo, and a mask
that is false at padding.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ipd_cli.model.batch import Batch, Picks
from ipd_cli.training.sampling import at_random, lead_and_others

type Sampler = Callable[[Tensor, Tensor], tuple[Picks, Tensor]]  # people and their targets
type Weighting = Callable[[Tensor, Tensor], Tensor]


def pseudo_important(scores: Tensor, mask: Tensor, alpha: float) -> Tensor:
    """Who comes within a factor alpha of the photo's top score (Section 3.2)."""
    top = scores.masked_fill(~mask, 0).amax(dim=1, keepdim=True)
    return mask & ((scores > alpha * top) | (scores == top))


def ranking_based_sampling(
    scores: Tensor, mask: Tensor, alpha: float, k: int
) -> tuple[Picks, Tensor]:
    """RankS, Eq. 2: the top person with target 1, and K - 1 pseudo-non-important with target 0."""
    others = mask & ~pseudo_important(scores, mask, alpha)
    picks = lead_and_others(scores.masked_fill(~mask, -1).argmax(dim=1), others, k)
    targets = torch.zeros_like(picks.mask, dtype=scores.dtype)
    targets[:, 0] = 1
    return picks, targets


def equal_weights(scores: Tensor, mask: Tensor) -> Tensor:
    """The 1 / K of Eq. 3."""
    return mask / mask.sum(dim=1, keepdim=True)


def importance_score_weights(scores: Tensor, mask: Tensor) -> Tensor:
    """ISW, Eq. 4: a softmax of the sampled people's scores."""
    return scores.masked_fill(~mask, -torch.inf).softmax(dim=1)


def effectiveness_weight(scores: Tensor, mask: Tensor) -> Tensor:
    """EW, Eq. 6: 1 - H / log n of the softmax of all n scores, from 0 to 1 for each photo.

    Scores lie within 1 of each other, so their softmax is never far from even. As in the authors'
    program, the result is therefore divided by its value for one sure lead among n; it is then
    clamped, as Eq. 5 requires.
    """
    count = mask.sum(dim=1, keepdim=True)

    def unevenness(values: Tensor) -> Tensor:  # log n - H; the division by log n cancels out
        shares = importance_score_weights(values, mask)
        return torch.xlogy(shares, shares * count).sum(dim=1)

    one_sure_lead = (mask.cumsum(dim=1) == 1).to(scores.dtype)
    weight = (unevenness(scores) / unevenness(one_sure_lead)).clamp(0, 1)
    return torch.where(count[:, 0] > 1, weight, 0)


class PseudoLabels(NamedTuple):
    """Sampled people of unlabelled photos, with a target and a weight for each."""

    batch: Batch
    targets: Tensor
    weights: Tensor


@dataclass(frozen=True)
class Objective:
    """How unlabelled photos are used. Every method and ablation is a choice of these."""

    sampler: Sampler
    person_weights: Weighting
    photo_weight: Weighting
    at_random: int = 0  # the baselines first cut each photo to this many people, as in Eq. 1

    @torch.no_grad()
    def pseudo_label(self, batch: Batch, score: Callable[[Batch], Tensor]) -> PseudoLabels:
        if self.at_random:
            batch = batch.pick(at_random(batch.mask, self.at_random))
        scores = score(batch)
        picks, targets = self.sampler(scores, batch.mask)
        weights = self.person_weights(scores.gather(1, picks.places), picks.mask)
        weights = weights * self.photo_weight(scores, batch.mask)[:, None]
        has_contrast = picks.mask.sum(dim=1, keepdim=True) > 1  # one person alone teaches nothing
        return PseudoLabels(batch.pick(picks), targets, weights * picks.mask * has_contrast)


def labelled_loss(logits: Tensor, important: Tensor, mask: Tensor) -> Tensor:
    """The first term of Eq. 1 and 7: cross-entropy, averaged over people and then photos."""
    losses = F.binary_cross_entropy_with_logits(logits, important.float(), reduction="none")
    return (equal_weights(logits, mask) * losses).sum(dim=1).mean()


def listwise_loss(logits: Tensor, important: Tensor, mask: Tensor) -> Tensor:
    """Not in the paper: cross-entropy of a softmax over a photo's people, if it has a lead."""
    log_shares = logits.masked_fill(~mask, -torch.inf).log_softmax(dim=1)
    totals = (log_shares.masked_fill(~mask, 0) * important).sum(dim=1)
    return -(totals / important.sum(dim=1).clamp(min=1)).mean()


def subject_loss(logits: Tensor, important: Tensor, mask: Tensor) -> Tensor:
    """Not in the paper: cross-entropy of whether anybody in a photo stands out."""
    anybody = logits.masked_fill(~mask, -torch.inf).logsumexp(dim=1)
    return F.binary_cross_entropy_with_logits(anybody, important.float().amax(dim=1))


def unlabelled_loss(logits: Tensor, pseudo: PseudoLabels) -> Tensor:
    """Eq. 5, on logits from the sampled sub-graph."""
    return (pseudo.weights * (logits.sigmoid() - pseudo.targets) ** 2).sum(dim=1).mean()
