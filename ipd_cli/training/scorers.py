"""Who gives the people of an unlabelled photo their scores z+: the paper's function g."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from ipd_cli.model.batch import Batch
from ipd_cli.model.network import Point
from ipd_cli.training.config import TrainConfig


def scorer_for(
    config: TrainConfig, network: Point, average: Point, labelled: Batch, important: Tensor
) -> Callable[[Batch], Tensor]:
    if config.scored_by == "label-propagation":
        return partial(propagated_scores, config, network, labelled, important)
    if config.method == "mean-teacher":  # with noise and augmentation of its own
        return lambda batch: average.train()(batch).sigmoid()
    return partial(softmax_scores, average if config.scored_by == "mean-teacher" else network)


def softmax_scores(network: Point, batch: Batch) -> Tensor:
    """A network's opinion without dropout or augmentation."""
    with network.evaluating():
        return network(batch).sigmoid()


def frozen_scores(logits: Tensor, _: Batch) -> Tensor:
    """Of a teacher that has scored everybody beforehand."""
    return logits.sigmoid()


@torch.no_grad()
def update_teacher(teacher: Point, network: Point, decay: float, steps_done: int) -> None:
    """Mean Teacher (Tarvainen and Valpola, 2017): the plain mean, until it outgrows the decay."""
    share = max(1 / steps_done, 1 - decay)
    torch._foreach_lerp_(list(teacher.parameters()), list(network.parameters()), share)


def propagated_scores(
    config: TrainConfig, network: Point, labelled: Batch, important: Tensor, batch: Batch
) -> Tensor:
    seeds = labelled.mask.clone()
    seeds[config.propagation_photos :] = False  # solving a graph takes the cube of its size
    with network.evaluating():
        known, unknown = network.relate(labelled)[seeds], network.relate(batch)
    return propagate(known, important[seeds], unknown, batch.mask, config)


def propagate(
    known: Tensor, important: Tensor, unknown: Tensor, mask: Tensor, config: TrainConfig
) -> Tensor:
    """Label Propagation (Iscen et al., 2019), on one graph per unlabelled photo.

    Each graph joins the (L, width) labelled people to one row of the (B, N, width) unlabelled.
    """
    photos, count = len(unknown), len(known)
    nodes = torch.cat([known.expand(photos, -1, -1), unknown], dim=1)  # (B, L + N, width)
    real = torch.cat([mask.new_ones(photos, count), mask], dim=1)
    identity = torch.eye(nodes.shape[1], device=nodes.device)

    distances = torch.cdist(nodes, nodes) ** 2 / nodes.shape[2]
    affinity = (distances / (-2 * config.propagation_sigma**2)).exp()
    affinity *= (1 - identity) * real[:, None] * real[..., None]
    nearest = affinity.topk(min(config.propagation_neighbours, nodes.shape[1]), dim=2)
    graph = torch.zeros_like(affinity).scatter(2, nearest.indices, nearest.values)
    graph = graph.maximum(graph.mT)
    scale = graph.sum(dim=2).clamp(min=1e-30).rsqrt()
    normalised = scale[:, None] * graph * scale[..., None]

    seeds = nodes.new_zeros(*real.shape, 2)
    seeds[:, :count] = torch.stack([~important, important], dim=1)
    spread = torch.linalg.solve(identity - config.propagation_alpha * normalised, seeds)
    return spread[:, count:].softmax(dim=2)[..., 1]
