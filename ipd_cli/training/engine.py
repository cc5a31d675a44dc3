"""An epoch of training, and its validation."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from ipd_cli.boxes import Scores
from ipd_cli.dataset.store import Record
from ipd_cli.errors import IpdError
from ipd_cli.evaluation.metrics import mean_average_precision
from ipd_cli.model.batch import Sample
from ipd_cli.model.network import Point, predict_logits
from ipd_cli.training import schedules
from ipd_cli.training.config import TrainConfig
from ipd_cli.training.data import Step
from ipd_cli.training.objective import Objective, labelled_loss, listwise_loss, unlabelled_loss
from ipd_cli.training.sampling import sample_labelled
from ipd_cli.training.scorers import softmax_scores


@dataclass(frozen=True)
class Learner:
    config: TrainConfig
    objective: Objective
    network: Point
    student: nn.Module  # the network, wrapped to share gradients if there are several processes
    optimiser: torch.optim.Optimizer


def step_losses(learner: Learner, step: Step) -> dict[str, Tensor]:
    config = learner.config
    picks = sample_labelled(step.important, step.labelled.mask, config.k)
    labelled = step.labelled.pick(picks)
    important = step.important.gather(1, picks.places) & picks.mask

    logits = learner.student(labelled)
    losses = {"labelled": labelled_loss(logits, important, picks.mask)}
    if config.listwise_weight:
        losses["listwise"] = listwise_loss(logits, important, picks.mask)
    if step.unlabelled:
        guess = learner.objective.guess(step.unlabelled, partial(softmax_scores, learner.network))
        losses["unlabelled"] = unlabelled_loss(learner.student(guess.batch), guess)
    return losses


def train_epoch(learner: Learner, steps: Iterable[Step], epochs_done: int) -> dict[str, float]:
    """Returns the mean of each loss, and where the schedules ended."""
    config, log = learner.config, defaultdict[str, float](float)
    learner.student.train()
    for number, step in enumerate(steps):
        epoch = epochs_done + number / config.steps_per_epoch
        log["lambda"] = schedules.unlabelled_weight(config, epoch)
        log["learning_rate"] = schedules.learning_rate(config, epoch)
        for group in learner.optimiser.param_groups:
            group["lr"] = log["learning_rate"]

        losses = step_losses(learner, step.to(learner.network.device))
        weights = {"labelled": 1, "listwise": config.listwise_weight, "unlabelled": log["lambda"]}
        total = torch.stack([weights[name] * loss for name, loss in losses.items()]).sum()  # Eq. 7
        if not total.isfinite():
            raise IpdError(
                f"The loss is no longer finite in epoch {epochs_done + 1}. Start a new run with a "
                f"learning_rate below {config.learning_rate:g}, set through --config."
            )
        learner.optimiser.zero_grad()
        total.backward()
        learner.optimiser.step()
        for name, loss in losses.items():
            log[f"{name}_loss"] += loss.item() / config.steps_per_epoch
    return dict(log)


def validate(
    network: Point, samples: Sequence[Sample], records: Sequence[Record]
) -> tuple[float, list[Scores]]:
    """The mAP, and the logits behind it."""
    logits = list(predict_logits(network, samples))
    return mean_average_precision(logits, [record.targets for record in records]), logits
