"""From one photo's logits to a verdict: does anybody stand out, and is it one person or a pair?"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ipd_cli.boxes import Scores

# How many photos a prior is worth
GUESSED = 20
INHERITED = 500  # as many as the bundled model was fitted on
PAIRED = 32  # only so many of the top-ranked people can be in a pair

# For each column of `_answers`: a weight that takes the logits at their word, the least that keeps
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

    @property
    def ranking(self) -> list[int]:
        return np.argsort(-self.logits, kind="stable").tolist()


class Labelled(NamedTuple):
    """A photo to calibrate on."""

    logits: Scores
    confidences: Scores
    leads: list[int]


@dataclass(frozen=True)
class Calibration:
    """A softmax over every answer that a photo can have: nobody, each person, and each pair.

    A person's score is the total chance of the answers that name them, so the scores, the
    confidence and the verdict cannot disagree.
    """

    knows_nobody: bool  # whether training had photos where nobody stands out
    weights: tuple[float, ...] = START

    def verdict(self, logits: Scores, confidences: Scores) -> Verdict:
        if not len(logits):
            return Verdict(logits, 0, 0.0 if self.knows_nobody else None)
        members, features = _answers(logits, confidences)
        energies = features @ self.weights
        if not self.knows_nobody:
            energies[0] = -np.inf
        log_chances = energies - np.logaddexp.reduce(energies)

        log_scores = np.full(len(logits) + 1, -np.inf)  # the last takes the empty places
        np.logaddexp.at(log_scores, members, log_chances[:, None])
        log_scores = np.minimum(log_scores[:-1], -1e-15)
        ranking = np.argsort(-log_scores, kind="stable")
        chances = [np.exp(log_chances) @ _find(members, ranking[:count]) for count in range(3)]
        leads = int(np.argmax(chances[: len(logits) + 1]))
        confidence = -math.expm1(log_chances[0]) if self.knows_nobody else None
        return Verdict(log_scores - np.log(-np.expm1(log_scores)), leads, confidence)

    def fitted(self, photos: Sequence[Labelled], weight: int) -> Self:
        """By maximum likelihood, drawn to these weights as firmly as by `weight` photos."""
        from scipy.optimize import minimize

        cases = []
        for logits, confidences, leads in photos:
            members, features = _answers(logits, confidences)
            truth = _find(members, sorted(leads, key=lambda lead: -logits[lead])[:2])
            if truth.any() and (leads or self.knows_nobody):
                cases.append((features if self.knows_nobody else features[1:], features[truth][0]))
        precision = weight * np.array(FIRMNESS)

        def cost(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
            gradient = precision * (weights - self.weights)
            value = gradient @ (weights - self.weights) / 2
            for features, true_features in cases:
                energies = features @ weights
                total = np.logaddexp.reduce(energies)
                value += total - true_features @ weights
                gradient += np.exp(energies - total) @ features - true_features
            return value, gradient

        bounds = [(least, None) for least in LEAST]
        best = minimize(cost, self.weights, jac=True, bounds=bounds).x
        return replace(self, weights=tuple(best.tolist()))


def _answers(logits: Scores, confidences: Scores) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """The two places of each answer, with -1 where one is empty, and its features."""
    count, doubts = len(logits), np.log(confidences)
    best = np.argsort(-logits, kind="stable")[:PAIRED]
    higher, lower = (best[places] for places in np.triu_indices(len(best), 1))
    ones, pairs = slice(1, count + 1), slice(count + 1, None)

    members = np.full((1 + count + len(higher), 2), -1)
    members[ones, 1] = np.arange(count)
    members[pairs] = np.sort(np.column_stack([higher, lower]))
    features = np.zeros((len(members), len(START)))
    features[ones, :4] = _columns(logits, logits.max(), doubts, 1)
    features[pairs, 4:] = _columns(logits[higher], logits[lower], doubts[higher] + doubts[lower], 1)
    return members, features


def _columns(*values: Scores | float) -> NDArray[np.float64]:
    return np.column_stack(np.broadcast_arrays(*values))


def _find(members: NDArray[np.intp], leads: Sequence[int] | NDArray[np.intp]) -> NDArray[np.bool_]:
    """Which answer, if any, names exactly these leads."""
    return np.all(members == [-1, -1, *sorted(leads)][-2:], axis=1)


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

    def verdict(self, logits: Scores, confidences: Scores) -> Verdict:
        if len(logits) < 2:  # a lone person is the subject
            return Verdict(logits, len(logits), float(len(logits)) if self.subject else None)
        second, first = sorted(logits.tolist())[-2:]
        leads = 2 if first - second < self.pair_gap else 1
        if self.subject is None:
            return Verdict(logits, leads, None)
        confidence = sigmoid(self.subject.slope * first + self.subject.intercept)
        return Verdict(logits, leads if confidence >= self.subject.threshold else 0, confidence)


def sigmoid(logit: float) -> float:
    return (1 + math.tanh(logit / 2)) / 2  # this form cannot overflow
