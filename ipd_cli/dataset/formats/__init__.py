"""Label files, a module for each format."""

from dataclasses import replace
from pathlib import Path

from ipd_cli.choices import Kind
from ipd_cli.dataset.candidates import Label, Labels
from ipd_cli.dataset.formats.coco import read_coco, write_coco
from ipd_cli.dataset.formats.people_csv import read_people_csv
from ipd_cli.dataset.formats.yolo import read_yolo, write_yolo
from ipd_cli.errors import IpdError

WRITERS = {"coco": write_coco, "yolo": write_yolo}


def read_labels(path: Path, kind: Kind) -> Labels:
    match path.suffix.lower():
        case ".json":
            labels = read_coco(path, kind)
        case ".yaml" | ".yml":
            labels = read_yolo(path, kind)
        case ".xlsx" | ".xls" | ".ods" | ".numbers":
            raise IpdError(f"{path} is a workbook. Save it as CSV.")
        case _:
            labels = read_people_csv(path)
    if not labels.photos:
        raise IpdError(f"{path} names no photos.")
    boxed = {n: p for n, p in labels.photos.items() if isinstance(p, Label) and p.boxes is not None}
    if all(label.important is not None and label.important.all() for label in boxed.values()):
        # A file that boxes important people and nobody else leaves the others to the detector.
        labels.photos |= {name: replace(label, leads_only=True) for name, label in boxed.items()}
    return labels
