"""What changes as training goes on. `epoch` is fractional, so resuming needs no other state."""

import math

from ipd_cli.training.config import TrainConfig

WARM_UP = 0.1  # of the run


def unlabelled_weight(config: TrainConfig, epoch: float) -> float:
    """Lambda of Eq. 1, which rises linearly from 0."""
    risen = min(1, epoch / config.ramp_epochs) if config.ramp_epochs else 1
    return config.unlabelled_weight * risen


def learning_rate(config: TrainConfig, epoch: float) -> float:
    if config.schedule == "constant":
        return config.learning_rate
    if config.schedule == "halving":
        return config.learning_rate * 0.5 ** (epoch // config.halving_epochs)
    done = epoch / config.epochs
    if done < WARM_UP:
        return config.learning_rate * (0.04 + 0.96 * done / WARM_UP)
    return config.learning_rate * (1 + math.cos(math.pi * (done - WARM_UP) / (1 - WARM_UP))) / 2
