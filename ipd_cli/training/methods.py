"""Each method as a setting of the one objective."""

from functools import partial

from ipd_cli.training.config import TrainConfig
from ipd_cli.training.objective import (
    Objective,
    effectiveness_weight,
    importance_score_weights,
    ranking_based_sampling,
)


def objective_for(config: TrainConfig) -> Objective:
    sampler = partial(ranking_based_sampling, alpha=config.alpha, k=config.k)
    return Objective(sampler, importance_score_weights, effectiveness_weight)
