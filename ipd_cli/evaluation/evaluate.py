"""Scoring one split of a dataset, on its own boxes or on the detector's."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ipd_cli.boxes import Boxes, Scores, Size, areas, as_boxes, centres
from ipd_cli.dataset.duplicates import TRAINED_ON, VALIDATED_ON, drop_overlap, find_overlap
from ipd_cli.dataset.features import SampleLoader
from ipd_cli.dataset.labels import match_marks
from ipd_cli.dataset.store import MISSED, Dataset, Record, read_skipped
from ipd_cli.errors import IpdError, PhotoError
from ipd_cli.evaluation.metrics import (
    Metrics,
    SubjectMetrics,
    Targets,
    VerdictMetrics,
    measure,
    measure_subject,
    measure_verdicts,
)
from ipd_cli.inference.prediction import Prediction
from ipd_cli.inference.predictor import Predictor
from ipd_cli.model.calibration import Verdict
from ipd_cli.model.checkpoint import Model, complete_card
from ipd_cli.model.network import predict_logits
from ipd_cli.types import Split
from ipd_cli.utils.parallel import prefetch_map
from ipd_cli.utils.progress import track

# What people use in place of a model
BASELINES: dict[str, Callable[[Boxes, Size], Scores]] = {
    "largest": lambda boxes, size: areas(boxes),
    "central": lambda boxes, size: -np.linalg.norm(centres(boxes) / size - 0.5, axis=1),
}


@dataclass(frozen=True)
class Evaluation:
    records: list[Record]  # end to end, with the detector's boxes
    targets: list[Targets]
    ranked: list[Targets]  # the targets of the photos in which a ranking can be wrong
    logits: list[Scores]
    metrics: Metrics
    baselines: dict[str, Metrics]
    verdicts: VerdictMetrics
    subject: SubjectMetrics | None
    validation_photos: int  # of the records, those on which the model was chosen

    @property
    def photos(self) -> int:
        """How many photos have an important person among others, and so count for a ranking."""
        return sum(len(targets) > 0 for targets in self.ranked)

    @property
    def photos_without_lead(self) -> int:
        return sum(not targets for targets in self.targets)

    @property
    def photos_with_only_leads(self) -> int:
        return len(self.records) - self.photos - self.photos_without_lead

    @property
    def detected(self) -> float:
        """The percentage of `photos` in which an important person has a box."""
        found = sum(any(t is not None for t in targets) for targets in self.ranked)
        return 100 * found / self.photos


def evaluate(
    model: Model,
    dataset: Dataset,
    split: Split,
    predictor: Predictor | None = None,
    loader: SampleLoader | None = None,
) -> Evaluation:
    """With the model's `predictor`, it works from the raw photos as `annotate` does."""
    calibration = model.calibration(dataset.info.people)
    card, missed = complete_card(model), _missed(dataset, split) if predictor else []
    records = dataset.labelled(split) + missed
    if split != "train":
        records = drop_overlap(records, card.seen, dataset, TRAINED_ON)
    if split == "test":
        records = drop_overlap(records, card.validated, dataset, VALIDATED_ON)
    chose_it = int(find_overlap(records, card.validated, dataset).sum())
    counted = [record.has_ranking for record in records]
    if not any(counted):
        raise IpdError(
            f"The {split} split of {dataset.folder} has no photo with an important person among "
            "others to measure on. Label some, or choose another --split."
        )
    targets: list[Targets] = [record.targets for record in records]
    if predictor:
        photos = track(prefetch_map(Record.open, records), "Ranking", len(records))
        found = map(_as_detected, records, predictor.predict(photos))
        records, targets, verdicts = map(list, zip(*found, strict=True))
    else:
        loader = loader or SampleLoader(model.card.network, model.network.device, model.adapter)
        outputs = predict_logits(model.network, track(loader(records), "Ranking"))
        verdicts = [calibration.verdict(logits, np.ones(len(logits))) for logits in outputs]

    ranked = [leads if counts else [] for leads, counts in zip(targets, counted, strict=True)]
    logits = [verdict.logits for verdict in verdicts]
    return Evaluation(
        records,
        targets,
        ranked,
        logits,
        metrics=measure(logits, ranked),
        baselines={
            name: measure([baseline(record.boxes, record.size) for record in records], ranked)
            for name, baseline in BASELINES.items()
        },
        verdicts=measure_verdicts(verdicts, targets),
        subject=measure_subject(verdicts, list(map(bool, targets))),
        validation_photos=chose_it,
    )


def _missed(dataset: Dataset, split: Split) -> list[Record]:
    unlisted = [] if (dataset.folder / MISSED).is_file() else read_skipped(dataset.folder)
    if any("matches nobody" in skipped.reason for skipped in unlisted):
        raise IpdError(
            f"{dataset.folder} lacks the photos whose lead the detector missed, so the figures "
            "would be too good. Build it again."
        )
    return [record for record in dataset.missed if record.split == split]


def _as_detected(record: Record, found: Prediction | PhotoError) -> tuple[Record, Targets, Verdict]:
    """The record with the detector's boxes, which of those its leads are, and the verdict."""
    if isinstance(found, PhotoError):
        raise found
    people = sorted(found.people, key=lambda person: person.index)
    boxes = as_boxes([person.box for person in people])
    pairs = match_marks(record.boxes, boxes, record.kind)
    targets = [pairs.get(index) for index in record.targets]
    important = np.array([person.index in targets for person in people], bool)
    logits = np.array([person.logit for person in people])
    verdict = Verdict(logits, len(found.leads), found.confidence)
    return replace(record, boxes=boxes, important=important), targets, verdict
