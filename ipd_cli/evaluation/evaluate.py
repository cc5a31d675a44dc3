"""Scoring one split of a dataset, on its own boxes or on the detector's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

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
from ipd_cli.evaluation.scores import read_scores
from ipd_cli.inference.prediction import Prediction
from ipd_cli.inference.predictor import Predictor
from ipd_cli.model.calibration import Verdict
from ipd_cli.model.checkpoint import Card, Model, complete_card
from ipd_cli.model.network import network_of, predict_logits
from ipd_cli.model.verdict import judge
from ipd_cli.types import Split
from ipd_cli.utils.device import choose_device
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
    verdicts: VerdictMetrics | None = None  # a file of scores only ranks
    subject: SubjectMetrics | None = None
    validation_photos: int = 0  # of the records, those on which the model was chosen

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
    device: str = "auto",
) -> Evaluation:
    """With the model's `predictor`, it works from the raw photos as `annotate` does."""
    model = replace(model, card=complete_card(model))
    records = unseen_photos([model.card], dataset, split, end_to_end=predictor is not None)
    return evaluate_model(model, dataset, records, predictor, loader, device)


def unseen_photos(
    cards: Sequence[Card], dataset: Dataset, split: Split, end_to_end: bool
) -> list[Record]:
    """The labelled photos of a split on which all these models can fairly be measured."""
    records = dataset.labelled(split) + (_missed(dataset, split) if end_to_end else [])
    if split != "train":
        seen = [photo for card in cards for photo in card.seen]
        records = drop_overlap(records, seen, dataset, TRAINED_ON)
    if split == "test":
        validated = [photo for card in cards for photo in card.validated]
        records = drop_overlap(records, validated, dataset, VALIDATED_ON)
    if not any(record.has_ranking for record in records):
        raise IpdError(
            f"The {split} split of {dataset.folder} has no photo with an important person among "
            "others to measure on. Label some, or choose another --split."
        )
    return records


def evaluate_model(
    model: Model,
    dataset: Dataset,
    records: list[Record],
    predictor: Predictor | None = None,
    loader: SampleLoader | None = None,
    device: str = "auto",
) -> Evaluation:
    if predictor:
        photos = track(prefetch_map(Record.open, records), "Ranking", len(records))
        boxes, verdicts = zip(*map(_boxes_and_verdict, predictor.predict(photos)), strict=True)
    else:
        calibration = model.calibration(dataset.info.people)
        network = network_of(model, choose_device(loader.device if loader else device))
        loader = loader or SampleLoader(model.card.network, network.device, model.adapter)
        outputs = predict_logits(network, track(loader(records), "Ranking"))
        verdicts = tuple(judge(calibration, logits, np.ones(len(logits))) for logits in outputs)
        boxes = tuple(record.boxes for record in records)
    evaluation = _measure_rankings(records, boxes, [verdict.logits for verdict in verdicts])
    return replace(
        evaluation,
        verdicts=measure_verdicts(verdicts, evaluation.targets),
        subject=measure_subject(verdicts, list(map(bool, evaluation.targets))),
        validation_photos=int(find_overlap(records, model.card.validated, dataset).sum()),
    )


def evaluate_scores(
    path: Path, dataset: Dataset, records: list[Record], end_to_end: bool
) -> Evaluation:
    boxes, scores = zip(*read_scores(path, dataset, records, end_to_end), strict=True)
    return _measure_rankings(records, boxes, list(scores))


def _measure_rankings(
    labelled: list[Record], boxes: Sequence[Boxes], logits: list[Scores]
) -> Evaluation:
    matched = list(map(_with_boxes, labelled, boxes, strict=True))
    records, targets = [record for record, _ in matched], [leads for _, leads in matched]
    ranked = [leads if r.has_ranking else [] for leads, r in zip(targets, labelled, strict=True)]
    baselines = {
        name: measure([baseline(record.boxes, record.size) for record in records], ranked)
        for name, baseline in BASELINES.items()
    }
    return Evaluation(records, targets, ranked, logits, measure(logits, ranked), baselines)


def _missed(dataset: Dataset, split: Split) -> list[Record]:
    unlisted = [] if (dataset.folder / MISSED).is_file() else read_skipped(dataset.folder)
    if any("matches nobody" in skipped.reason for skipped in unlisted):
        raise IpdError(
            f"{dataset.folder} lacks the photos whose lead the detector missed, so the figures "
            "would be too good. Build it again."
        )
    return [record for record in dataset.missed if record.split == split]


def _boxes_and_verdict(found: Prediction | PhotoError) -> tuple[Boxes, Verdict]:
    if isinstance(found, PhotoError):
        raise found
    people = sorted(found.people, key=lambda person: person.index)
    logits = np.array([person.logit for person in people])
    boxes = as_boxes([person.box for person in people])
    return boxes, Verdict(logits, len(found.leads), found.confidence)


def _with_boxes(record: Record, boxes: Boxes) -> tuple[Record, Targets]:
    """The record with the boxes that were ranked, and which of those its leads are."""
    if boxes is record.boxes:
        return record, record.targets
    pairs = match_marks(record.boxes, boxes, record.kind)
    targets = [pairs.get(index) for index in record.targets]
    important = np.array([index in targets for index in range(len(boxes))], bool)
    return replace(record, boxes=boxes, important=important), targets
