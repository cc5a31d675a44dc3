"""The figures of the model card, for one model.

    python -m benchmarks.model_card DATA --model open

DATA is the folder that the models are made from. To choose between designs, use --split val.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

import numpy as np
from PIL import Image

from ipd_cli.boxes import SAME_PERSON_IOU, clip, grow, iou, sides
from ipd_cli.dataset.store import Dataset, Record
from ipd_cli.evaluation.evaluate import Evaluation, evaluate
from ipd_cli.evaluation.metrics import target_ranks
from ipd_cli.inference.predictor import Predictor
from ipd_cli.types import Kind, Split
from ipd_cli.utils.tables import Row
from pretraining.photos import build, read_about

CROWDS = {"2-4 people": 4, "5-9 people": 9, "10-19 people": 19, "20 or more people": np.inf}
MARGINS = 0.3, 0.08  # around a head shot's face, which is then 62 % or 86 % of its width
LARGE_FACE = 70  # pixels wide, to make a head shot from


def describe(evaluation: Evaluation) -> str:
    metrics, verdicts, subject = evaluation.metrics, evaluation.verdicts, evaluation.subject
    assert verdicts
    assert subject
    return (
        "mAP {:.1f} ({:.1f}-{:.1f}), ".format(metrics.mAP, *metrics.intervals["mAP"])
        + "top-1 {:.1f} ({:.1f}-{:.1f}), ".format(metrics.top1, *metrics.intervals["top1"])
        + f"largest box {evaluation.baselines['largest'].top1:.1f}, "
        f"lead found {evaluation.detected:.1f}, of {evaluation.photos} photos\n"
        f"  verdict {verdicts.all:.1f} (nobody {verdicts.nobody:.1f}, one {verdicts.one:.1f}, "
        f"pair {verdicts.two or 0:.1f}), has_subject {subject.accuracy:.1f}, AUROC "
        f"{subject.auroc:.3f}, calibration error {subject.calibration_error:.3f}, "
        f"of {len(evaluation.records)} photos"
    )


def top1_by_group(evaluation: Evaluation, dataset: Dataset, about: dict[str, Row]) -> str:
    counts = {record.name: len(record.boxes) for record in dataset.records}
    groups = defaultdict(list)
    photos = zip(evaluation.records, evaluation.logits, evaluation.ranked, strict=True)
    for record, logits, targets in photos:
        if targets:
            crowd = next(name for name, most in CROWDS.items() if counts[record.name] <= most)
            for group in (crowd, f"{about[record.name].text('verdict')} lead"):
                groups[group].append(target_ranks(logits, targets)[0] == 1)
    shares = (f"{name} {100 * np.mean(hits):.0f} ({len(hits)})" for name, hits in groups.items())
    return ", ".join(sorted(shares))


def head_shots(predictor: Predictor, records: list[Record]) -> Iterator[bool]:
    """Cuts each large lead's face out, and says whether that face is then the only lead."""
    for record in records:
        face = record.boxes[record.targets]
        if len(face) != 1 or sides(face)[0, 0] < LARGE_FACE:
            continue
        for margin in MARGINS:
            window = clip(grow(face, (margin,) * 4), record.size).round()
            shot = record.open().image.crop(tuple(window[0]))
            scale = 600 / shot.width
            shot = shot.resize((600, round(scale * shot.height)), Image.Resampling.LANCZOS)
            prediction, true_box = predictor(shot), scale * (face - np.tile(window[0, :2], 2))
            overlaps = iou(prediction.boxes[: len(prediction.leads)], true_box)
            yield len(overlaps) == 1 and overlaps[0, 0] > SAME_PERSON_IOU["faces"]


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the figures of the model card.")
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="bundled")
    parser.add_argument("--detector")
    parser.add_argument("--split", choices=get_args(Split), default="test")
    parser.add_argument("--work", type=Path, default=Path("build"))
    arguments = parser.parse_args()
    kind: Kind
    for kind in get_args(Kind):
        dataset = build(arguments.data, kind, arguments.work / "datasets")
        predictor = Predictor(arguments.model, people=kind, detector=arguments.detector)
        given = evaluate(predictor.model, dataset, arguments.split)
        raw = evaluate(predictor.model, dataset, arguments.split, predictor)
        print(f"{kind}, given boxes: {describe(given)}\n{kind}, raw photos: {describe(raw)}")
        print(f"  top-1: {top1_by_group(raw, dataset, read_about(arguments.data / kind))}")
        if kind == "faces":
            right = list(head_shots(predictor, dataset.labelled(arguments.split)))
            print(f"Head shots with one lead: {sum(right)} of {len(right)}", flush=True)

    folder = arguments.data / "nobody"
    names = [n for n, row in read_about(folder).items() if row.text("split") == arguments.split]
    if leads := [predictor(folder / "images" / name).has_subject for name in names]:
        print(f"Photos of nobody with a lead: {sum(leads)} of {len(leads)}")


if __name__ == "__main__":
    main()
