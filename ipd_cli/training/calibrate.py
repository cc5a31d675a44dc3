"""Fitting a model's confidence and thresholds on validation photos."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from ipd_cli.boxes import Flags, Scores
from ipd_cli.dataset.store import Record
from ipd_cli.model.calibration import Calibration, SubjectCurve

UNCALIBRATED = SubjectCurve(slope=1, intercept=0)  # the top person's own probability
# How many photos a prior is worth
GUESSED = 20
INHERITED = 200


def calibrate(
    logits: Sequence[Scores], records: Sequence[Record], prior: Calibration, weight: int
) -> Calibration:
    """The prior has the `weight` of that many photos. One without a subject curve gets none."""
    rows = []
    for scores, record in zip(logits, records, strict=True):
        if len(scores) > 1:  # a lone person's verdict is not the model's to give
            first, second = np.argsort(-scores)[:2].tolist()
            runner_up = second in record.targets
            rows.append((scores[first], scores[first] - scores[second], record.has_lead, runner_up))
    tops, gaps, *flags = np.reshape(rows, (-1, 4)).T
    has_lead, runner_up_leads = np.array(flags, dtype=bool)
    pair_gap = -best_threshold(-gaps[has_lead], runner_up_leads[has_lead], -prior.pair_gap, weight)
    if prior.subject is None or has_lead.all() or not has_lead.any():
        return Calibration(prior.subject, pair_gap)
    curve = fit_curve(tops, has_lead, prior.subject, weight)
    confidences = np.array([curve.confidence(top) for top in tops])
    threshold = best_threshold(confidences, has_lead, prior.subject.threshold, weight)
    return Calibration(replace(curve, threshold=threshold), pair_gap)


def fit_curve(
    tops: NDArray[np.float64], has_lead: Flags, prior: SubjectCurve, weight: int
) -> SubjectCurve:
    """Logistic regression with a Gaussian prior, as firm as `weight` photos would make it."""
    from scipy.optimize import minimize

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
    return float(
        default + (thresholds[gain.argmax()] - default) * len(truth) / (len(truth) + weight)
    )
