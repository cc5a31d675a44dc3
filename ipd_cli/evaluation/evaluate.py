"""Scoring one split of a dataset, on its own boxes or on the detector's."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ipd_cli.boxes import SAME_PERSON_IOU, Scores, iou, match
from ipd_cli.choices import Split
from ipd_cli.dataset.store import Dataset, Record
from ipd_cli.detection.cached import CachedDetector
from ipd_cli.errors import IpdError
from ipd_cli.evaluation.baselines import BASELINES
from ipd_cli.evaluation.metrics import Metrics, Targets, measure
from ipd_cli.evaluation.subject import SubjectMetrics, measure_subject
from ipd_cli.model.checkpoint import Card, Model, seen_mark
from ipd_cli.model.network import predict_logits
from ipd_cli.progress import track
from ipd_cli.samples import Frontend, frontend_for
from ipd_cli.streams import batched, map_ahead

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Evaluation:
    records: list[Record]  # end to end, with the detector's boxes
    targets: list[Targets]
    logits: list[Scores]
    metrics: Metrics
    baselines: dict[str, Metrics]
    subject: SubjectMetrics | None

    @property
    def photos(self) -> int:
        """How many photos have an important person, and so count."""
        return sum(len(targets) > 0 for targets in self.targets)

    @property
    def detected(self) -> float:
        """The percentage of those in which an important person has a box."""
        found = sum(any(t is not None for t in targets) for targets in self.targets)
        return 100 * found / self.photos


def evaluate(
    model: Model,
    dataset: Dataset,
    split: Split,
    detector: CachedDetector | None = None,
    frontend: Frontend | None = None,
) -> Evaluation:
    calibration = model.calibration(dataset.about.people)
    records = dataset.labelled(split)
    if split != "train":
        records = unseen(records, model.card)
    targets: list[Targets] = [record.targets for record in records]
    if not any(targets):
        raise IpdError(
            f"The {split} split of {dataset.folder} has no photo with an important person to "
            "measure on. Label some, or choose another --split."
        )
    if detector:
        found = list(track(_detected(records, detector), "Finding people", len(records)))
        records, targets = [record for record, _ in found], [targets for _, targets in found]
    logits = _score(
        model, records, frontend or frontend_for(model.card.network, model.network.device)
    )
    baselines = {
        name: measure([baseline(record.boxes, record.size) for record in records], targets)
        for name, baseline in BASELINES.items()
    }
    subject = measure_subject(list(map(calibration.verdict, logits)), list(map(bool, targets)))
    return Evaluation(records, targets, logits, measure(logits, targets), baselines, subject)


def unseen(records: Sequence[Record], card: Card) -> list[Record]:
    """Leave out the photos whose labels the model has learnt, through whichever dataset."""
    seen = set(card.seen)
    kept = [record for record in records if seen_mark(record.digest) not in seen]
    if len(kept) < len(records):
        log.warning(
            "Leaving out %d photos that the model was trained on.", len(records) - len(kept)
        )
    return kept


def _score(model: Model, records: Sequence[Record], frontend: Frontend) -> list[Scores]:
    samples = frontend.samples([record for record in records if len(record.boxes)])
    logits = predict_logits(model.network, samples)
    return [next(logits) if len(r.boxes) else np.empty(0) for r in track(records, "Ranking")]


def _detected(
    records: Sequence[Record], detector: CachedDetector
) -> Iterator[tuple[Record, Targets]]:
    for batch in batched(
        zip(records, map_ahead(Record.open, records), strict=True), detector.photos_at_once
    ):
        found = detector({record.digest: photo for record, photo in batch})
        for record, _ in batch:
            boxes = found[record.digest]
            pairs = match(iou(record.boxes, boxes), above=SAME_PERSON_IOU[record.kind])
            targets = [pairs.get(index) for index in record.targets]
            important = np.array([index in targets for index in range(len(boxes))], dtype=bool)
            yield replace(record, boxes=boxes, important=important), targets
