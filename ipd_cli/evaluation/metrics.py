"""mAP and CMC as this literature defines them, and how well a model tells if anybody stands out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ipd_cli.boxes import Scores
from ipd_cli.errors import IpdError
from ipd_cli.model.calibration import Verdict

CMC_RANKS = 20
RESAMPLES = 2000
BINS = 10  # of the calibration error
_NOT_LABELS = "Turn labels of 0 and 1 into indices with np.flatnonzero."

# Each important person's index among a photo's scores, or None if the detector missed them.
type Targets = Sequence[int | None]
type Rankings = tuple[Sequence[Scores], Sequence[Targets]]  # of many photos
type Interval = tuple[float, float]


@dataclass(frozen=True)
class Metrics:
    mAP: float
    top1: float
    cmc: list[float]
    mAP_first: float  # counting only the first important person listed, as the 2020 paper does
    intervals: dict[str, Interval]  # 95 %, by resampling photos
    cmc_intervals: list[Interval]


def target_ranks(scores: Scores, targets: Targets) -> NDArray[np.float64]:
    """The important people's ranks, rising from 1. Ties count against them; a miss is infinite."""
    scores, found = np.asarray(scores, float), [t for t in targets if t is not None]
    important = np.isin(np.arange(len(scores)), found)
    if important.sum() != len(found) or np.asarray(found).dtype == bool:
        raise IpdError(f"{list(targets)} are not indices of {len(scores)} people. {_NOT_LABELS}")
    if scores.ndim != 1 or np.isnan(scores).any():
        raise IpdError("A photo's scores should be one number for each person.")
    ranks = np.flatnonzero(important[np.lexsort((important, -scores))]) + 1
    return np.append(ranks, np.full(len(targets) - len(ranks), np.inf))


def average_precision(scores: Scores, targets: Targets) -> float:
    """Trapezoid AP: one important person scores 1 at rank 1, and 1 / 2r at any other rank r."""
    ranks = target_ranks(scores, targets)
    hits = np.arange(1, len(ranks) + 1)
    before = np.where(ranks == 1, 1, (hits - 1) / np.maximum(ranks - 1, 1))
    return float(np.mean((before + hits / ranks) / 2))


def mean_average_precision(scores: Sequence[Scores], targets: Sequence[Targets]) -> float:
    """`measure(...).mAP`, without the cost of the intervals."""
    photos = zip(scores, targets, strict=True)
    return 100 * float(np.mean([average_precision(s, t) for s, t in photos if len(t)]))


def measure(scores: Sequence[Scores], targets: Sequence[Targets]) -> Metrics:
    """Over the photos that have an important person, of which there must be some."""
    photos = [(s, t) for s, t in zip(scores, targets, strict=True) if len(t)]
    if not photos:
        raise IpdError("No photo has an important person.")
    if all(len(s) == 2 and set(t) == {0, 1} for s, t in photos):  # labels that pass for indices
        raise IpdError(f"Both people lead in every photo, so any ranking is right. {_NOT_LABELS}")
    return _averaged(_per_photo(scores, targets))


def measure_gain(these: Rankings, those: Rankings) -> Metrics:
    """These minus those, on the same photos. Paired intervals leave out how hard each photo is."""
    return _averaged(_per_photo(*these) - _per_photo(*those))


def _per_photo(scores: Sequence[Scores], targets: Sequence[Targets]) -> NDArray[np.float64]:
    """A row for each photo with an important person: AP, that of the first only, and the CMC."""
    photos = [(s, t) for s, t in zip(scores, targets, strict=True) if len(t)]
    best = np.array([target_ranks(s, t)[0] for s, t in photos])
    precisions = [(average_precision(s, t), average_precision(s, t[:1])) for s, t in photos]
    return 100.0 * np.column_stack([precisions, best[:, None] <= np.arange(1, CMC_RANKS + 1)])


def _averaged(per_photo: NDArray[np.float64]) -> Metrics:
    mean_ap, first, *cmc = per_photo.mean(axis=0).tolist()
    ap_interval, first_interval, *cmc_intervals = bootstrap(per_photo)
    intervals = {"mAP": ap_interval, "top1": cmc_intervals[0], "mAP_first": first_interval}
    return Metrics(mean_ap, cmc[0], cmc, first, intervals, cmc_intervals)


def bootstrap(per_photo: NDArray[np.float64]) -> list[Interval]:
    """The percentile interval of each column's mean."""
    count, random = len(per_photo), np.random.default_rng(0)
    means = [per_photo[random.integers(count, size=count)].mean(axis=0) for _ in range(RESAMPLES)]
    return [(low, high) for low, high in np.percentile(means, (2.5, 97.5), axis=0).T.tolist()]


@dataclass(frozen=True)
class VerdictMetrics:
    """The percentage of photos whose set of leads is exactly right; None where there are none."""

    all: float
    nobody: float | None  # of those where nobody stands out
    one: float | None
    two: float | None


def measure_verdicts(verdicts: Sequence[Verdict], targets: Sequence[Targets]) -> VerdictMetrics:
    pairs = zip(verdicts, targets, strict=True)
    right = np.array([set(verdict.ranking[: verdict.leads]) == set(t) for verdict, t in pairs])
    counts = np.array([len(leads) for leads in targets])
    shares = [100 * float(right[counts == n].mean()) if n in counts else None for n in range(3)]
    return VerdictMetrics(100 * float(right.mean()), *shares)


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
    accuracy = 100 * float(np.mean(truth == [verdict.leads > 0 for verdict in verdicts]))
    error = float(abs(np.bincount(bins, confidence - truth)).sum() / len(truth))
    return SubjectMetrics(accuracy, auroc(confidence[truth], confidence[~truth]), error)


def auroc(positives: NDArray[np.float64], negatives: NDArray[np.float64]) -> float:
    """The chance that a positive outscores a negative, with ties counting half."""
    ordered = np.sort(negatives)
    below = ordered.searchsorted(positives, "left") + ordered.searchsorted(positives, "right")
    return float(below.mean() / 2 / len(negatives))
