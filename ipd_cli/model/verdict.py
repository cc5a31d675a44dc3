"""From one photo's logits to a verdict, by the rule that a calibration describes; and its fit."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from ipd_cli.boxes import Scores
from ipd_cli.model.calibration import FIRMNESS, LEAST, NEVER, Calibration, Thresholds, Verdict

# How many photos a prior is worth
GUESSED = 20
INHERITED = 500  # as many as the bundled model was fitted on
PAIRED = 32  # only so many of the top-ranked people can be in a pair


class Judge(nn.Module):
    """Gives the fields of a `Verdict` as tensors, for a photo with at least one person."""

    def __init__(self, calibration: Calibration | Thresholds) -> None:
        super().__init__()
        self.rule = _likeliest_answer if isinstance(calibration, Calibration) else _by_thresholds
        self.values = nn.Buffer(torch.from_numpy(calibration.values))

    def forward(self, logits: Tensor, confidences: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return self.rule(logits.double(), confidences.double(), self.values)


def judge(calibration: Calibration | Thresholds, logits: Scores, confidences: Scores) -> Verdict:
    if not len(logits):
        return Verdict.of_nobody(calibration)
    parts = Judge(calibration)(torch.tensor(logits), torch.tensor(confidences))
    return Verdict.of(calibration, *(part.numpy() for part in parts))


def _log_chances(
    logits: Tensor, doubts: Tensor, mask: Tensor, values: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Of nobody (B,), each person (B, N) and each pair (B, PAIRED, PAIRED), by falling logit."""
    own, top, doubt, constant, higher, lower, pair_doubt, pair_constant, nobody = values.unbind()
    ones = own * logits + top * logits[:, :1] + doubt * doubts + constant
    ones = ones.masked_fill(~mask, NEVER)
    first, second = (
        (weight * logits + pair_doubt * doubts)[:, :PAIRED] for weight in (higher, lower)
    )
    pairs = first[:, :, None] + second[:, None] + pair_constant
    places = torch.arange(pairs.shape[1])
    pairs = pairs.masked_fill(~((places[:, None] < places) & mask[:, None, :PAIRED]), NEVER)
    total = torch.cat([nobody.expand(len(ones), 1), ones, pairs.flatten(1)], dim=1).logsumexp(1)
    return nobody - total, ones - total[:, None], pairs - total[:, None, None]


def _likeliest_answer(
    logits: Tensor, confidences: Tensor, values: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    logits, order = logits.sort(descending=True)  # stable here and in ONNX, which lacks the flag
    photo = logits[None], confidences[order].log()[None], torch.ones_like(order[None]).bool()
    nobody, ones, pairs = (part[0] for part in _log_chances(*photo, values))

    in_pairs = torch.cat([pairs, pairs.T], dim=1).logsumexp(1)
    in_pairs = F.pad(in_pairs, (0, ones.shape[0] - in_pairs.shape[0]), value=NEVER)
    log_scores = torch.stack([ones, in_pairs]).logsumexp(0).clamp(max=-1e-15)
    ranks = log_scores.sort(descending=True).indices.sort().indices
    is_top_two = ranks[:PAIRED] < 2
    one = (ones.exp() * (ranks == 0)).sum()
    two = (pairs.exp() * (is_top_two[:, None] & is_top_two)).sum()
    leads = torch.stack([nobody.exp(), one, two]).argmax()
    calibrated = log_scores - (-log_scores.expm1()).log()
    return calibrated[order.sort().indices], leads, -nobody.expm1()


def _by_thresholds(logits: Tensor, _: Tensor, values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    slope, intercept, threshold, pair_gap = values.unbind()
    first, second = F.pad(logits, (0, 1), value=NEVER).topk(2).values.unbind()
    # A lone person is the subject.
    confidence = (slope * first + intercept).sigmoid().masked_fill(second <= NEVER, 1)
    leads = (1 + (first - second < pair_gap).long()) * (confidence >= threshold)
    return logits.clone(), leads, confidence


class Labelled(NamedTuple):
    """A photo to calibrate on."""

    logits: Scores
    confidences: Scores
    leads: list[int]


def fit(prior: Calibration, photos: Sequence[Labelled], weight: int) -> Calibration:
    """By maximum likelihood, drawn to the prior as firmly as by `weight` photos."""
    from scipy.optimize import minimize

    logits, doubts, answers = [], [], []
    for photo in photos:
        order = np.argsort(-photo.logits, kind="stable")
        leads = np.flatnonzero(np.isin(order, photo.leads))[:2].tolist()
        is_answer = len(leads) == 1 or (leads[1] < PAIRED if leads else prior.knows_nobody)
        if len(order) and is_answer:
            logits.append(torch.tensor(photo.logits[order]))
            doubts.append(torch.tensor(photo.confidences[order]).log())
            answers.append([*leads, -1, -1][:2])
    if not answers:
        return prior
    mask = pad_sequence([torch.ones_like(one).bool() for one in logits], batch_first=True)
    people = pad_sequence(logits, batch_first=True), pad_sequence(doubts, batch_first=True), mask
    each, (first, second) = torch.arange(len(answers)), torch.tensor(answers).T
    start, precision = torch.from_numpy(prior.values), weight * torch.tensor(FIRMNESS)

    @torch.enable_grad()
    def cost(guess: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        weights = torch.tensor(guess, requires_grad=True)
        nobody, ones, pairs = _log_chances(*people, torch.cat([weights, start[-1:]]))
        right = torch.where(first < 0, nobody, ones[each, first])
        right = torch.where(second < 0, right, pairs[each, first.clamp(max=PAIRED - 1), second])
        value = (precision * (weights - start[:-1]) ** 2).sum() / 2 - right.sum()
        return value.item(), torch.autograd.grad(value, weights)[0].numpy()

    best = minimize(cost, prior.weights, jac=True, bounds=[(least, None) for least in LEAST]).x
    return replace(prior, weights=tuple(best.tolist()))
