"""Who gives the people of an unlabelled photo their scores z+: the paper's function g."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from ipd_cli.model.batch import Batch, padded
from ipd_cli.model.network import Point
from ipd_cli.training.config import TrainConfig
from ipd_cli.utils.device import send

SEEDS = 32  # labelled people of each class in a graph, at most


def scorer_for(
    config: TrainConfig,
    network: Point,
    average: Point,
    labelled: Batch,
    important: Tensor,
    teacher_logits: Tensor | None = None,
) -> Callable[[Batch], Tensor]:
    if teacher_logits is not None:  # it has scored everybody beforehand
        return lambda batch: send(teacher_logits, batch.mask.device).sigmoid()
    if config.scored_by == "label-propagation":
        return partial(propagated_scores, config, network, labelled, important)
    if config.method == "mean-teacher":  # with noise and augmentation of its own
        return lambda batch: average.train()(batch).sigmoid()
    return partial(softmax_scores, average if config.scored_by == "mean-teacher" else network)


def softmax_scores(network: Point, batch: Batch) -> Tensor:
    """A network's opinion without dropout or augmentation."""
    with network.evaluating():
        return network(batch).sigmoid()


@torch.no_grad()
def update_teacher(teacher: Point, network: Point, decay: float, steps_done: int) -> None:
    """Mean Teacher (Tarvainen and Valpola, 2017): the plain mean, until it outgrows the decay."""
    share = max(1 / steps_done, 1 - decay)
    torch._foreach_lerp_(list(teacher.parameters()), list(network.parameters()), share)


def propagated_scores(
    config: TrainConfig, network: Point, labelled: Batch, important: Tensor, batch: Batch
) -> Tensor:
    """Each unlabelled photo has a graph of its own, with some of the step's labelled people."""
    leads = important[labelled.mask]
    with network.evaluating():
        known, unknown = network.relate(labelled), network.relate(batch)
    # Solving a graph takes the cube of its size. Leads are rare, so each class is cut on its own.
    order = torch.randperm(int(labelled.mask[: config.propagation_photos].sum())).to(leads.device)
    seeds = torch.cat([order[leads[order]][:SEEDS], order[~leads[order]][:SEEDS]])
    photos = unknown.split(batch.mask.sum(dim=1).tolist())
    scores = [propagate(known[seeds], leads[seeds], people, config) for people in photos]
    return padded(torch.cat(scores), batch.mask)


def propagate(known: Tensor, important: Tensor, unknown: Tensor, config: TrainConfig) -> Tensor:
    """Label Propagation (Iscen et al., 2019), from (L, width) labelled to (N, width) other people.

    Each class's seeds weigh 1 in all, or the many bystanders would flood the graph. In a small
    graph both classes reach everybody almost equally, so the share that comes from leads is
    stretched: to 0 at the mean labelled bystander, and to 1 at the mean labelled lead.
    """
    nodes = torch.cat([known, unknown])
    distances = (torch.cdist(nodes, nodes) ** 2 / nodes.shape[1]).fill_diagonal_(torch.inf)
    nearest = distances.topk(min(config.propagation_neighbours, len(nodes)), largest=False)
    affinity = (nearest.values / (-2 * config.propagation_sigma**2)).exp()
    graph = torch.zeros_like(distances).scatter(1, nearest.indices, affinity)
    graph = graph.maximum(graph.T)
    scale = graph.sum(dim=1).clamp(min=1e-30).rsqrt()
    normalised = scale[:, None] * graph * scale

    seeds = F.normalize(torch.stack([~important, important], dim=1).to(nodes.dtype), p=1, dim=0)
    seeds = F.pad(seeds, (0, 0, 0, len(unknown)))
    identity = torch.eye(len(nodes), device=nodes.device)
    spread = torch.linalg.solve(identity - config.propagation_alpha * normalised, seeds)
    from_leads = F.normalize(spread.clamp(min=0), p=1, dim=1, eps=1e-30)[:, 1]
    bystander, lead = from_leads @ seeds
    return ((from_leads[len(known) :] - bystander) / (lead - bystander).clamp(min=1e-6)).clamp(0, 1)
