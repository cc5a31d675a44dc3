"""The losses of one step, and an epoch of such steps."""

import math
from collections import defaultdict
from collections.abc import Iterable
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from ipd_cli.errors import IpdError
from ipd_cli.model.network import Point
from ipd_cli.training import objective as terms
from ipd_cli.training.config import TrainConfig
from ipd_cli.training.data import Step
from ipd_cli.training.objective import Objective
from ipd_cli.training.scorers import scorer_for, update_teacher
from ipd_cli.utils.device import send

LOSSES = ("labelled_loss", "listwise_loss", "subject_loss", "unlabelled_loss")
WARM_UP = 0.1  # of the run


class Learner:
    """`student` is the network, wrapped to share gradients if there are several processes."""

    def __init__(
        self, config: TrainConfig, objective: Objective, network: Point, student: nn.Module
    ) -> None:
        self.config, self.objective = config, objective
        self.network, self.student = network, student
        network.skips_padding = True
        self.optimiser = _optimiser(config, network)
        self.average = deepcopy(network).requires_grad_(False)  # which is validated and saved
        self.parts: dict[str, Any] = {  # to resume
            "network": network,
            "teacher": self.average,
            "optimiser": self.optimiser,
        }

    def state(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self.parts.items()}

    def restore(self, state: dict[str, Any]) -> None:
        for name, part in self.parts.items():
            part.load_state_dict(state[name])


def _optimiser(config: TrainConfig, network: Point) -> torch.optim.Optimizer:
    parameters, decay = network.parameters(), config.weight_decay
    if config.optimiser == "sgd":
        return torch.optim.SGD(parameters, momentum=config.momentum, weight_decay=decay, fused=True)
    adam = torch.optim.AdamW if config.optimiser == "adamw" else torch.optim.Adam
    return adam(parameters, betas=(config.momentum, 0.999), weight_decay=decay, fused=True)


def step_losses(learner: Learner, step: Step) -> dict[str, Tensor]:
    config, device = learner.config, learner.network.device
    labelled, important = step.sampled(config.k)  # on the CPU, where nothing waits for a GPU
    labelled, important = labelled.to(device), send(important, device)
    logits = learner.student(labelled)
    losses = {"labelled": terms.labelled_loss(logits, important, labelled.mask)}
    if config.listwise_weight:
        losses["listwise"] = terms.listwise_loss(logits, important, labelled.mask)
    if config.subject_weight:
        losses["subject"] = terms.subject_loss(logits, important, labelled.mask)
    if step.unlabelled:
        networks = learner.network, learner.average
        score = scorer_for(config, *networks, labelled, important, step.teacher_logits)
        pseudo = learner.objective.pseudo_label(step.unlabelled.to(device), score)
        losses["unlabelled"] = terms.unlabelled_loss(learner.student(pseudo.batch), pseudo)
    return losses


def train_epoch(learner: Learner, steps: Iterable[Step], epochs_done: int) -> dict[str, float]:
    """Returns the mean of each loss, and where the schedules ended."""
    config, row = learner.config, {}
    values = defaultdict(list)  # stay on the device, since reading one waits for its step
    learner.student.train()
    for number, step in enumerate(steps):
        epoch = epochs_done + number / config.steps_per_epoch  # the schedules need no other state
        row["lambda"] = unlabelled_weight(config, epoch)
        row["learning_rate"] = learning_rate(config, epoch)
        for group in learner.optimiser.param_groups:
            group["lr"] = row["learning_rate"]

        losses = step_losses(learner, step)
        weights = {"labelled": 1, "unlabelled": row["lambda"]}
        weights |= {"listwise": config.listwise_weight, "subject": config.subject_weight}
        total = torch.stack([weights[name] * loss for name, loss in losses.items()]).sum()  # Eq. 7
        learner.optimiser.zero_grad()
        total.backward()
        learner.optimiser.step()
        steps_done = epochs_done * config.steps_per_epoch + number + 1
        update_teacher(learner.average, learner.network, config.teacher_decay, steps_done)
        for name, loss in losses.items():
            values[f"{name}_loss"].append(loss.detach())
    means = {name: torch.stack(losses).mean().item() for name, losses in values.items()}
    if not all(map(math.isfinite, means.values())):
        raise IpdError(
            f"The loss is no longer finite in epoch {epochs_done + 1}. Start a new run with a "
            f"learning_rate below {config.learning_rate:g}, set through --config."
        )
    return row | means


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
