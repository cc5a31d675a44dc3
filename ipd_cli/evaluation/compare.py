"""Measuring models and files of scores on the same photos."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ipd_cli.dataset.store import Dataset
from ipd_cli.errors import log
from ipd_cli.evaluation.evaluate import evaluate_model, evaluate_scores, unseen_photos
from ipd_cli.evaluation.report import Entry, with_gains
from ipd_cli.inference.predictor import Predictor
from ipd_cli.model.checkpoint import Model, complete_card
from ipd_cli.types import Split


def compare(
    models: Sequence[Model],
    files: Sequence[Path],
    dataset: Dataset,
    split: Split,
    end_to_end: bool,
    detector: str | None = None,
    device: str = "auto",
) -> list[Entry]:
    """The models, then the files. A photo that any of the models has seen counts for none."""
    info = dataset.info
    for model in models:
        model.calibration(info.people)  # refuses the wrong kind of box
    models = [replace(model, card=complete_card(model)) for model in models]
    records = unseen_photos([model.card for model in models], dataset, split, end_to_end)

    def context(name: str, finished: bool | None, detector: str | None) -> dict[str, Any]:
        where = {"dataset": info.name, "synthetic": info.synthetic, "split": split}
        return {"model": name, "finished": finished, **where, "detector": detector}

    from_files = []  # first, so that a fault in one is found before the slow work
    for path in files:
        log.info("Evaluating %s on %s, %s split.", path, info.title, split)
        evaluation = evaluate_scores(path, dataset, records, end_to_end)
        from_files.append(Entry(str(path), evaluation, context(str(path), None, None)))

    entries = []
    for model in models:
        predictor, found_by = None, None
        if end_to_end:
            predictor = Predictor(model, people=info.people, detector=detector, device=device)
            found_by = predictor.detector
        how = f"preset {model.card.training['preset']}, method {model.card.method}"
        boxes = f"boxes by {found_by}" if found_by else "given boxes"
        log.info(
            "Evaluating %s (%s) on %s, %s split, %s.", model.name, how, info.title, split, boxes
        )
        evaluation = evaluate_model(model, dataset, records, predictor, device=device)
        about = context(model.name, model.card.finished, found_by)
        entries.append(Entry(model.name, evaluation, about))
    return with_gains(entries + from_files)
