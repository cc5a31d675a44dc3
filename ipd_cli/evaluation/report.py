"""The files of an evaluation: metrics.json, scores.csv and cmc.png."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ipd_cli.boxes import CORNERS
from ipd_cli.evaluation.evaluate import Evaluation
from ipd_cli.evaluation.metrics import CMC_RANKS, Metrics
from ipd_cli.model.calibration import sigmoid
from ipd_cli.render.plots import chart
from ipd_cli.utils.fs import write_json
from ipd_cli.utils.tables import write_table

FORMAT = 1


def summary(evaluation: Evaluation) -> dict[str, Any]:
    verdicts = asdict(evaluation.verdicts)
    return {
        "photos": evaluation.photos,
        "photos_without_lead": evaluation.photos_without_lead,
        "photos_with_only_leads": evaluation.photos_with_only_leads,
        "validation_photos": evaluation.validation_photos,
        "detected": evaluation.detected,
        **asdict(evaluation.metrics),
        "verdict": verdicts.pop("all"),
        "verdict_by_leads": verdicts,
        "subject": asdict(evaluation.subject) if evaluation.subject else None,
        "baselines": {name: asdict(metrics) for name, metrics in evaluation.baselines.items()},
    }


def rankings(evaluation: Evaluation) -> dict[str, Metrics]:
    """The model and its baselines, by the names that people read."""
    largest, central = evaluation.baselines["largest"], evaluation.baselines["central"]
    return {"Model": evaluation.metrics, "Largest box": largest, "Most central box": central}


def write_report(folder: Path, evaluation: Evaluation, title: str, context: dict[str, Any]) -> None:
    columns = ("image", *CORNERS, "important", "rank", "score", "logit")
    write_table(folder / "scores.csv", columns, _people(evaluation))
    _plot_cmc(folder / "cmc.png", evaluation, title)
    write_json(folder / "metrics.json", {"format": FORMAT, **context, **summary(evaluation)})


def _people(evaluation: Evaluation) -> Iterator[tuple[object, ...]]:
    photos = zip(evaluation.records, evaluation.targets, evaluation.logits, strict=True)
    for record, targets, logits in photos:
        for rank, index in enumerate(np.argsort(-logits, kind="stable").tolist(), 1):
            box, logit = record.boxes[index].tolist(), float(logits[index])
            yield record.name, *box, index in targets, rank, round(sigmoid(logit), 6), logit


def _plot_cmc(path: Path, evaluation: Evaluation, title: str) -> None:
    ranks = range(1, CMC_RANKS + 1)
    with chart(path, title) as (axes,):
        for name, metrics in rankings(evaluation).items():
            (line,) = axes.plot(ranks, metrics.cmc, label=f"{name} (mAP {metrics.mAP:.1f})")
            low, high = zip(*metrics.cmc_intervals, strict=True)
            axes.fill_between(ranks, low, high, color=line.get_color(), alpha=0.12, linewidth=0)
        axes.set(xlabel="k", ylabel="Photos with an important person in the top k (%)")
        axes.set(xticks=[1, 2, 3, 4, 5, 10, 15, 20], xlim=(1, CMC_RANKS))
        axes.legend(loc="lower right", title="Bands: 95 % intervals")
