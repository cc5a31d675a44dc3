"""Each method, baseline and ablation, as a setting of the one objective."""

from functools import partial

from torch import Tensor

from ipd_cli.model.batch import Picks
from ipd_cli.training import objective
from ipd_cli.training.config import TrainConfig
from ipd_cli.training.objective import Objective, Sampler, equal_weights
from ipd_cli.training.sampling import at_random, everybody


def objective_for(config: TrainConfig, has_teacher: bool = False) -> Objective:
    ours = config.method == "ranks"
    sampler: Sampler = most_probable_class if config.method == "pseudo-label" else soft_targets
    if ours and config.ranks:
        sampler = partial(objective.ranking_based_sampling, alpha=config.alpha, k=config.k)
    elif ours and config.ew:  # EW needs everybody's score, so the sample is drawn afterwards
        sampler = partial(soft_targets, k=config.k)
    scores_everybody = has_teacher or (ours and (config.ranks or config.ew))
    return Objective(
        sampler=sampler,
        person_weights=objective.importance_score_weights if ours and config.isw else equal_weights,
        photo_weight=objective.effectiveness_weight if ours and config.ew else full_weight,
        at_random=0 if scores_everybody else config.k,
    )


def soft_targets(scores: Tensor, mask: Tensor, k: int = 0) -> tuple[Picks, Tensor]:
    picks = at_random(mask, k)
    return picks, scores.gather(1, picks.places)


def most_probable_class(scores: Tensor, mask: Tensor) -> tuple[Picks, Tensor]:
    """Pseudo Label (Lee, 2013)."""
    return everybody(mask), (scores > 0.5).to(scores.dtype)


def full_weight(scores: Tensor, mask: Tensor) -> Tensor:
    return scores.new_ones(len(scores))
