"""Scoring one split of a dataset, on its own boxes or on the detector's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ipd_cli.boxes import Scores
from ipd_cli.choices import Split
from ipd_cli.dataset.placing import match_marks
from ipd_cli.dataset.store import MISSED, Dataset, Record, read_skipped
from ipd_cli.detection.cached import CachedDetector
from ipd_cli.errors import IpdError
from ipd_cli.evaluation.baselines import BASELINES
from ipd_cli.evaluation.metrics import Metrics, Targets, measure
from ipd_cli.evaluation.seen import TRAINED_ON, VALIDATED_ON, complete_card, is_among, without
from ipd_cli.evaluation.subject import SubjectMetrics, measure_subject
from ipd_cli.model.checkpoint import Card, Model
from ipd_cli.model.network import predict_logits
from ipd_cli.progress import track
from ipd_cli.samples import Frontend, frontend_for
from ipd_cli.streams import batched, map_ahead


@dataclass(frozen=True)
class Evaluation:
    records: list[Record]  # end to end, with the detector's boxes
    targets: list[Targets]
    logits: list[Scores]
    metrics: Metrics
    baselines: dict[str, Metrics]
    subject: SubjectMetrics | None
    validation_photos: int  # of the records, those on which the model was chosen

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
    card, missed = complete_card(model), _missed(dataset, split) if detector else []
    records = _unseen(dataset.labelled(split) + missed, card, dataset, split)
    chose_it = int(is_among(records, card.validated, dataset).sum())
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
    return Evaluation(
        records, targets, logits, measure(logits, targets), baselines, subject, chose_it
    )


def _unseen(records: list[Record], card: Card, dataset: Dataset, split: Split) -> list[Record]:
    if split != "train":
        records = without(records, card.seen, dataset, TRAINED_ON)
    if split == "test":
        records = without(records, card.validated, dataset, VALIDATED_ON)
    return records


def _missed(dataset: Dataset, split: Split) -> list[Record]:
    if not (dataset.folder / MISSED).is_file() and any(
        "matches nobody" in skipped.reason for skipped in read_skipped(dataset.folder)
    ):
        raise IpdError(
            f"{dataset.folder} lacks the photos whose lead the detector missed, so the figures "
            "would be too good. Build it again."
        )
    return [record for record in dataset.missed if record.split == split]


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
            pairs = match_marks(record.boxes, boxes, record.kind)
            targets = [pairs.get(index) for index in record.targets]
            important = np.array([index in targets for index in range(len(boxes))], dtype=bool)
            yield replace(record, boxes=boxes, important=important), targets
