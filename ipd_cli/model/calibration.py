"""From one photo's logits to a verdict: does anybody stand out, and is it one person or a pair?"""

import math
from dataclasses import dataclass

from ipd_cli.boxes import Scores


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
