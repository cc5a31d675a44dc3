"""Soft labels, from the `fast` preset on a backbone that may be larger than the student's."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.special import expit

from ipd_cli.model.checkpoint import load_model
from ipd_cli.model.config import NetworkConfig
from ipd_cli.model.network import predict_logits
from ipd_cli.training.config import TrainConfig
from ipd_cli.training.train import Training
from ipd_cli.training.views import Example
from pretraining.photos import Photos

SHARE = 0.4  # of a labelled photo's targets; under half, so that its leads stay its leads
HEADLESS = 0.25  # it has seen no lone people, and takes even a hand around a hot dog for a lead


def taught(photos: Photos, backbone: str, folder: Path, device: str) -> list[Example]:
    """Trains the teacher in `folder`, and mixes its scores into every example's importance."""
    config = TrainConfig(network=NetworkConfig(backbone=backbone))
    training = Training(config, photos.labelled, device)
    training.run(folder)
    network = load_model(folder, training.processes.device).network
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
