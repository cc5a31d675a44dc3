"""Targets for the photos that have no labels: from a rule, or from a ranker on DINOv2-B."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.special import expit

from ipd_cli.model.checkpoint import load_model
from ipd_cli.model.config import NetworkConfig
from ipd_cli.model.network import network_of, predict_logits
from ipd_cli.training.config import TrainConfig
from ipd_cli.training.train import Training
from ipd_cli.training.views import Example
from pretraining.photos import Photos

TEACHER = TrainConfig(network=NetworkConfig(backbone="vit_base_patch14_reg4_dinov2.lvd142m"))
SHARE = 0.4  # of a labelled photo's targets; under half, so that its leads stay its leads
ALONE = 0.9  # the chance that a photo's only person leads it
HEADLESS = 0.25  # the share of that, or of the teacher's score, for a mere hand or leg


def by_rule(example: Example) -> Example:
    if example.importance is not None or len(example.people) != 1:
        return example
    chance = ALONE if example.people.known("faces")[0] else ALONE * HEADLESS
    return replace(example, importance=np.array([chance]))


def taught(photos: Photos, folder: Path, device: str) -> list[Example]:
    """Trains the teacher in `folder`, and mixes its scores into every example's importance."""
    training = Training(TEACHER, photos.labelled, device)
    training.run(folder)
    network = network_of(load_model(folder), training.processes.device)
    with_people = [example.record for example in photos.train if len(example.record.boxes)]
    logits = predict_logits(network, training.loader(with_people))

    examples = []
    for example in photos.train:
        scores = np.zeros(len(example.people))  # it has not seen those who were filled in
        if count := len(example.record.boxes):
            scores[:count] = expit(next(logits))
        if example.importance is not None:
            scores = SHARE * scores + (1 - SHARE) * example.importance
        elif count == 1 and not example.people.known("faces")[0]:
            scores *= HEADLESS
        examples.append(replace(example, importance=scores))
    return examples
