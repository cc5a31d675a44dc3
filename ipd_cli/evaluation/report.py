"""The files of an evaluation: metrics.json, scores.csv and cmc.png."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ipd_cli.boxes import CORNERS
from ipd_cli.evaluation.evaluate import Evaluation
from ipd_cli.evaluation.metrics import (
    CMC_RANKS,
    Metrics,
    SubjectMetrics,
    VerdictMetrics,
    measure_gain,
)
from ipd_cli.model.calibration import sigmoid
from ipd_cli.render.plots import chart
from ipd_cli.utils.fs import write_json
from ipd_cli.utils.tables import write_table

FORMAT = 1


@dataclass(frozen=True)
class Entry:
    """A model or a file of scores, as it was measured."""

    name: str
    evaluation: Evaluation
    context: dict[str, Any]  # what was measured on what
    gain: Metrics | None = None  # over the first entry of a comparison


def with_gains(entries: Sequence[Entry]) -> list[Entry]:
    first, *others = [(entry.evaluation.logits, entry.evaluation.ranked) for entry in entries]
    gains = [None, *(measure_gain(other, first) for other in others)]
    return [replace(entry, gain=gain) for entry, gain in zip(entries, gains, strict=True)]


def summary(entry: Entry) -> dict[str, Any]:
    evaluation = entry.evaluation
    verdicts = _as_dict(evaluation.verdicts)
    return {
        **entry.context,
        "photos": evaluation.photos,
        "photos_without_lead": evaluation.photos_without_lead,
        "photos_with_only_leads": evaluation.photos_with_only_leads,
        "validation_photos": evaluation.validation_photos,
        "detected": evaluation.detected,
        **asdict(evaluation.metrics),
        "verdict": verdicts.pop("all") if verdicts else None,
        "verdict_by_leads": verdicts,
        "subject": _as_dict(evaluation.subject),
        "gain": _as_dict(entry.gain),
        "baselines": {name: asdict(metrics) for name, metrics in evaluation.baselines.items()},
    }


def _as_dict(figures: Metrics | VerdictMetrics | SubjectMetrics | None) -> dict[str, Any] | None:
    return asdict(figures) if figures else None


def rankings(entries: Sequence[Entry]) -> list[tuple[str, Metrics]]:
    """The entries, and the baselines on the first one's boxes, by the names that people read."""
    baselines = entries[0].evaluation.baselines
    return [
        *((entry.name, entry.evaluation.metrics) for entry in entries),
        ("Largest box", baselines["largest"]),
        ("Most central box", baselines["central"]),
    ]


def write_report(folder: Path, entries: Sequence[Entry], title: str) -> None:
    """Several entries share the plot, and have a numbered folder each."""
    _plot_cmc(folder / "cmc.png", entries, title)
    for number, entry in enumerate(entries, 1):
        own = folder / f"{number}-{Path(entry.name).name}" if len(entries) > 1 else folder
        if entry.evaluation.verdicts:  # a file's scores are not copied
            columns = ("image", *CORNERS, "important", "rank", "score", "logit")
            write_table(own / "scores.csv", columns, _people(entry.evaluation))
        write_json(own / "metrics.json", {"format": FORMAT, **summary(entry)})


def _people(evaluation: Evaluation) -> Iterator[tuple[object, ...]]:
    photos = zip(evaluation.records, evaluation.targets, evaluation.logits, strict=True)
    for record, targets, logits in photos:
        for rank, index in enumerate(np.argsort(-logits, kind="stable").tolist(), 1):
            box, logit = record.boxes[index].tolist(), float(logits[index])
            yield record.name, *box, index in targets, rank, round(sigmoid(logit), 6), logit


def _plot_cmc(path: Path, entries: Sequence[Entry], title: str) -> None:
    ranks = range(1, CMC_RANKS + 1)
    with chart(path, title) as (axes,):
        for name, metrics in rankings(entries):
            (line,) = axes.plot(ranks, metrics.cmc, label=f"{name} (mAP {metrics.mAP:.1f})")
            low, high = zip(*metrics.cmc_intervals, strict=True)
            axes.fill_between(ranks, low, high, color=line.get_color(), alpha=0.12, linewidth=0)
        axes.set(xlabel="k", ylabel="Photos with an important person in the top k (%)")
        axes.set(xticks=[1, 2, 3, 4, 5, 10, 15, 20], xlim=(1, CMC_RANKS))
        axes.legend(loc="lower right", title="Bands: 95 % intervals")
