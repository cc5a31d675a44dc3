"""Training the detector and the ranker together, and with them perhaps an adapter."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import get_args

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ipd_cli.boxes import Scores, match
from ipd_cli.detection.people_head import PeopleHead
from ipd_cli.model.adapter import attach_adapter
from ipd_cli.model.backbone import Backbone, FeatureMap, TorchExtractor, backbone_shape
from ipd_cli.model.batch import Batch
from ipd_cli.model.checkpoint import Weights
from ipd_cli.model.config import NetworkConfig
from ipd_cli.model.network import Point, as_weights, new_network
from ipd_cli.model.people import People
from ipd_cli.model.pooled_encoder import pool_people
from ipd_cli.training import objective
from ipd_cli.training.config import TrainConfig
from ipd_cli.training.detection_loss import likeness
from ipd_cli.training.detector import detect_in_views, minimise, parameter_group
from ipd_cli.training.view_batches import ViewBatch, echoed, view_batches
from ipd_cli.training.views import Example, View
from ipd_cli.types import Kind

NETWORK = NetworkConfig(feature_recipe=2)
RANK = 32  # of the adapter
HEAD_START = 0.05  # the share of the steps before the adapter learns, while the heads are noise
ADAPTER_RATE = 0.0004
RANKING_WEIGHT = 5.0
KEPT = 1200  # batches of a frozen backbone's maps


@dataclass(frozen=True)
class Schedule:
    epochs: float  # of fresh views
    batch: int  # views
    blocks: int = 0  # the backbone's last so many are adapted
    echoes: int = 1  # steps for each fresh batch, if none are


def train_jointly(
    examples: Sequence[Example], schedule: Schedule, seed: int, device: torch.device
) -> tuple[Weights, PeopleHead, Point]:
    extractor = TorchExtractor(NETWORK, {}, str(device))
    backbone = extractor.backbone.get()
    torch.manual_seed(seed)
    head = PeopleHead(backbone_shape(NETWORK.backbone).channels).to(device)
    ranker = new_network(NETWORK, device).train()
    ranker.skips_padding = True
    groups = [
        {"params": list(ranker.parameters()), "lr": 0.0006, "weight_decay": 0.1},
        parameter_group(head),
    ]

    count, random = math.ceil(schedule.epochs * len(examples) / schedule.batch), Random(seed)
    batches = view_batches(examples, extractor, schedule.batch, count, seed)
    if schedule.blocks:
        adapter = attach_adapter(backbone, schedule.blocks, RANK)
        groups.append({"params": list(adapter.values()), "lr": ADAPTER_RATE, "weight_decay": 0.01})
        steps = _with_gradients(batches, backbone, int(HEAD_START * count))
    else:
        adapter, count = {}, count * schedule.echoes
        steps = echoed(batches, extractor, schedule.echoes, KEPT, seed)

    def losses() -> Iterator[Tensor]:
        for views, features in steps:
            detection, found = detect_in_views(head, views, features)
            yield detection + RANKING_WEIGHT * ranking_loss(ranker, views, features, found, random)

    minimise(losses(), count, groups)
    return as_weights({name: one.half() for name, one in adapter.items()}), head, ranker


def _with_gradients(
    batches: Iterator[ViewBatch], backbone: Backbone, start: int
) -> Iterator[tuple[list[View], FeatureMap]]:
    for step, (views, pixels) in enumerate(batches):
        with torch.set_grad_enabled(step >= start):
            features = backbone(pixels)
        yield views, features


def ranking_loss(
    ranker: Point, views: list[View], features: FeatureMap, found: list[People], random: Random
) -> Tensor:
    """The labelled losses of `ipd train`, on soft targets and one cast of each view."""
    samples, targets = [], []
    for view, maps, detected in zip(views, features.unstacked(), found, strict=True):
        if choices := list(casts(view, detected)):
            weights = [2 if people is detected else 1 for people, _ in choices]
            people, importance = random.choices(choices, weights)[0]
            samples.append(pool_people(maps, people, view.size, NETWORK.feature_recipe))
            targets.append(torch.from_numpy(importance).float())
    if not samples:
        return torch.zeros((), device=ranker.device)
    photos = Batch.of(samples).to(ranker.device)
    terms = ranker(photos), pad_sequence(targets, batch_first=True).to(ranker.device), photos.mask
    loss = objective.labelled_loss(*terms)
    loss += TrainConfig.listwise_weight * objective.listwise_loss(*terms)
    loss += TrainConfig.subject_weight * objective.subject_loss(*terms)
    return loss * len(samples) / len(views)  # so that each counts the same in any step


def casts(view: View, detected: People) -> Iterator[tuple[People, Scores]]:
    """The ways in which the ranker meets a view's people: detected, or given as faces or bodies.

    One that lacks a lead would teach that nobody stands out, so it is left out.
    """
    if view.importance is None:
        return
    is_lead = view.importance > 0.5
    pairs = match(likeness(view.people, detected), above=1)
    if detected and is_lead[list(pairs)].sum() == is_lead.sum():
        importance = np.zeros(len(detected))
        importance[list(pairs.values())] = view.importance[list(pairs)]
        yield detected, importance
    for kind in get_args(Kind):
        given = view.people.known(kind)
        if kind == "faces":
            given &= view.people.facing > 0.5
        if given.any() and given[is_lead].all():
            yield People.of(view.people.boxes(kind)[given], kind), view.importance[given]
