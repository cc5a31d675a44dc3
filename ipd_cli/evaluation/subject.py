"""How well a model tells whether anybody stands out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ipd_cli.model.calibration import Verdict

BINS = 10


@dataclass(frozen=True)
class SubjectMetrics:
    accuracy: float  # of has_subject, in percent
    auroc: float  # of confidence
    calibration_error: float  # the mean gap between confidence and truth, over bins of equal width


def measure_subject(verdicts: Sequence[Verdict], has_lead: Sequence[bool]) -> SubjectMetrics | None:
    """None without a confidence, or without photos of both sorts."""
    truth = np.array(has_lead)
    if verdicts[0].confidence is None or truth.all() or not truth.any():
        return None
    confidence = np.array([verdict.confidence for verdict in verdicts])
    bins = np.minimum(confidence * BINS, BINS - 1).astype(int)
    return SubjectMetrics(
        accuracy=100 * float(np.mean(truth == [verdict.leads > 0 for verdict in verdicts])),
        auroc=auroc(confidence[truth], confidence[~truth]),
        calibration_error=float(abs(np.bincount(bins, confidence - truth)).sum() / len(truth)),
    )


def auroc(positives: NDArray[np.float64], negatives: NDArray[np.float64]) -> float:
    """The chance that a positive outscores a negative, with ties counting half."""
    ordered = np.sort(negatives)
    below = ordered.searchsorted(positives, "left") + ordered.searchsorted(positives, "right")
    return float(below.mean() / 2 / len(negatives))
