"""What turns a photo's logits into a verdict: does anybody stand out, and is it one or a pair?

The rules themselves are in `verdict.py`, so that a card can be read without torch.
"""

import math
from dataclasses import astuple, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ipd_cli.boxes import Scores

NEVER = -1e30  # as the log of a chance; infinity would make NaN of sums and gradients

# For each term of an answer: a weight that takes the logits at their word, the least that keeps
# their order, and about how firmly one photo fixes it.
START, LEAST, FIRMNESS = zip(
    (1.0, 0.05, 0.4),  # one lead: their logit
    (0.0, None, 0.4),  # the photo's top logit
    (1.0, 0.0, 0.02),  # the log of the detector's confidence
    (0.0, None, 0.15),  # a constant
    (1.0, 0.0, 0.2),  # a pair: the higher logit
    (1.0, 0.0, 0.2),  # the lower
    (1.0, 0.0, 0.02),  # the log of both confidences
    (-1.0, None, 0.05),  # a constant
    strict=True,
)


@dataclass(frozen=True, eq=False)
class Verdict:
    logits: Scores  # of each person's chance to be a lead
    leads: int  # how many of the top-ranked people are important: 0, 1 or 2
    confidence: float | None  # the chance that somebody stands out

    @classmethod
    def of(
        cls, calibration: Calibration | Thresholds, logits: Scores, leads: Any, confidence: Any
    ) -> Self:
        """From the arrays that a rule gives."""
        return cls(logits, int(leads), float(confidence) if calibration.knows_nobody else None)

    @classmethod
    def of_nobody(cls, calibration: Calibration | Thresholds) -> Self:
        return cls.of(calibration, np.empty(0), 0, 0)

    @property
    def ranking(self) -> list[int]:
        return np.argsort(-self.logits, kind="stable").tolist()


@dataclass(frozen=True)
class Calibration:
    """A softmax over every answer that a photo can have: nobody, each person, and each pair.

    A person's score is the total chance of the answers that name them, so the scores, the
    confidence and the verdict cannot disagree.
    """

    knows_nobody: bool  # whether training had photos where nobody stands out
    weights: tuple[float, ...] = START

    @property
    def values(self) -> NDArray[np.float64]:
        """The weights, and the logit of "nobody"."""
        return np.array([*self.weights, 0 if self.knows_nobody else NEVER])


@dataclass(frozen=True)
class SubjectCurve:
    """Platt scaling of a photo's top logit, and the confidence from which it has a subject."""

    slope: float
    intercept: float
    threshold: float


@dataclass(frozen=True)
class Thresholds:
    """The calibration of a model in format 1 or 2."""

    subject: SubjectCurve | None  # None: no photo where nobody stands out was seen
    pair_gap: float  # the runner-up is a lead too when less than this behind, in logits

    @property
    def knows_nobody(self) -> bool:
        return self.subject is not None

    @property
    def values(self) -> NDArray[np.float64]:
        always = SubjectCurve(0, 0, 0)
        return np.array([*astuple(self.subject or always), self.pair_gap], np.float64)


def sigmoid(logit: float) -> float:
    return (1 + math.tanh(logit / 2)) / 2  # this form cannot overflow
