"""From one photo's logits to a verdict: does anybody stand out, and is it one person or a pair?"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ipd_cli.boxes import Flags, Scores

# How many photos a prior is worth
GUESSED = 20
INHERITED = 200


@dataclass(frozen=True)
class Verdict:
    leads: int  # how many of the top-ranked people are important: 0, 1 or 2
    confidence: float | None  # the chance that somebody stands out


@dataclass(frozen=True)
class SubjectCurve:
    """Platt scaling of a photo's top logit, and the confidence from which it has a subject."""

    slope: float
    intercept: float
    threshold: float = 0.5

    def confidence(self, top_logit: float) -> float:
        return sigmoid(self.slope * top_logit + self.intercept)


@dataclass(frozen=True)
class Calibration:
    subject: SubjectCurve | None = None  # None: no photo where nobody stands out was seen
    pair_gap: float = 0.5  # the runner-up is a lead too when less than this behind, in logits

    def verdict(self, logits: Scores) -> Verdict:
        if len(logits) < 2:  # a lone person is the subject
            return Verdict(len(logits), float(len(logits)) if self.subject else None)
        second, first = sorted(logits.tolist())[-2:]
        leads = 2 if first - second < self.pair_gap else 1
        if self.subject is None:
            return Verdict(leads, None)
        confidence = self.subject.confidence(first)
        return Verdict(leads if confidence >= self.subject.threshold else 0, confidence)


def sigmoid(logit: float) -> float:
    return (1 + math.tanh(logit / 2)) / 2  # this form cannot overflow


def calibrate(
    logits: Sequence[Scores], targets: Sequence[list[int]], prior: Calibration, weight: int
) -> Calibration:
    """The prior has the `weight` of that many photos. One without a subject curve gets none."""
    rows = []
    for scores, leads in zip(logits, targets, strict=True):
        if len(scores) > 1:  # a lone person's verdict is not the model's to give
            first, second = np.argsort(-scores)[:2].tolist()
            top, gap = scores[first], scores[first] - scores[second]
            rows.append((top, gap, bool(leads), second in leads))
    tops, gaps, *flags = np.reshape(rows, (-1, 4)).T
    has_lead, runner_up_leads = np.array(flags, dtype=bool)
    pair_gap = -best_threshold(-gaps[has_lead], runner_up_leads[has_lead], -prior.pair_gap, weight)
    if prior.subject is None or has_lead.all() or not has_lead.any():
        return Calibration(prior.subject, pair_gap)
    curve = fit_curve(tops, has_lead, prior.subject, weight)
    confidences = np.array([curve.confidence(top) for top in tops])
    threshold = best_threshold(confidences, has_lead, prior.subject.threshold, weight)
    return Calibration(replace(curve, threshold=threshold), pair_gap)


def fit_curve(tops: Scores, has_lead: Flags, prior: SubjectCurve, weight: int) -> SubjectCurve:
    """Logistic regression with a Gaussian prior, as firm as `weight` photos would make it."""
    from scipy.optimize import minimize
    from scipy.special import expit

    inputs = np.column_stack([tops, np.ones(len(tops))])
    centre, precision = np.array([prior.slope, prior.intercept]), weight * np.array([0.4, 0.15])

    def cost(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        logits, pull = inputs @ weights, precision * (weights - centre)
        value = (np.logaddexp(0, logits) - has_lead * logits).sum() + pull @ (weights - centre) / 2
        return value, inputs.T @ (expit(logits) - has_lead) + pull

    slope, intercept = minimize(cost, centre, jac=True, bounds=[(0.01, None), (None, None)]).x
    return SubjectCurve(float(slope), float(intercept))


def best_threshold(values: NDArray[np.float64], truth: Flags, default: float, weight: int) -> float:
    """The threshold at which `values >= threshold` is right most often, drawn to the default.

    It must beat the default by more than a coin would on the photos where the two disagree.
    """
    if truth.all() or not truth.any():
        return default
    distinct = np.unique(values)
    thresholds = np.append(default, (distinct[1:] + distinct[:-1]) / 2)
    right = (values >= thresholds[:, None]) == truth
    gain = right.sum(axis=1) - right[0].sum() - np.sqrt((right != right[0]).sum(axis=1))
    trust = len(truth) / (len(truth) + weight)
    return float(default + trust * (thresholds[gain.argmax()] - default))
