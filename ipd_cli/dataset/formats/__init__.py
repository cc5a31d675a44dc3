"""Label files, a module for each format."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ipd_cli.boxes import iou, match
from ipd_cli.dataset.formats.coco import read_coco, write_coco
from ipd_cli.dataset.formats.people_csv import read_people_csv
from ipd_cli.dataset.formats.yolo import read_yolo, write_yolo
from ipd_cli.dataset.labels import Label, Labels
from ipd_cli.errors import IpdError, log
from ipd_cli.types import Kind

WRITERS = {"coco": write_coco, "yolo": write_yolo}

# Where tools put the label files of an export. The first pattern that finds any wins.
EXPORTS = (
    *("data.yaml", "*.yaml", "*.yml", "obj.data", "classes.txt", "*/_darknet.labels"),
    *("annotations/instances_*.json", "annotations/person_keypoints_*.json"),
    *("*/_annotations.coco.json", "*.json", "people.csv"),
)
TWIN_IOU = 0.6  # of two boxes that were drawn round one person


def read_labels(path: Path, kind: Kind) -> Labels:
    """From a file, or from the folder of an export, which may have a file for each split."""
    labels = _read(path, kind)
    if not labels.photos:
        raise IpdError(f"{path} names no photos.")
    boxed = {n: p for n, p in labels.photos.items() if isinstance(p, Label) and p.boxes is not None}
    labels.photos |= _merge_twins(boxed, path)
    # A file that boxes important people and nobody else leaves the others to the detector. The
    # review page's files, which have stamps, hold everybody even if they are all important.
    if all(p.important is not None and p.important.all() and not p.stamp for p in boxed.values()):
        labels.photos |= {name: replace(label, leads_only=True) for name, label in boxed.items()}
    return labels


def _files_of_export(folder: Path) -> list[Path]:
    for pattern in EXPORTS:
        if files := sorted(p for p in folder.glob(pattern) if not p.name.startswith(".")):
            return files
    raise IpdError(f"{folder} holds no COCO or YOLO export. Name the label file itself.")


def _merge_twins(labels: dict[str, Label], path: Path) -> dict[str, Label]:
    """If most leads have an ordinary box as well as their own, then each pair is one person."""
    merged, leads, doubled = {}, 0, 0
    for name, label in labels.items():
        boxes, flags = label.boxes, label.important
        if boxes is None or flags is None:
            continue
        leads += int(flags.sum())
        if twins := list(match(iou(boxes[flags], boxes) * ~flags, TWIN_IOU).values()):
            doubled += len(twins)
            boxes, flags = np.delete(boxes, twins, axis=0), np.delete(flags, twins)
            merged[name] = replace(label, boxes=boxes, important=flags)
    if doubled <= max(1, leads / 2):
        return {}
    log.warning("%s: %d leads have an ordinary box too, which is dropped.", path, doubled)
    return merged


def _read(named: Path, kind: Kind) -> Labels:
    files = _files_of_export(named) if named.is_dir() else [named]
    path = files[0]
    match path.suffix.lower():
        case ".json":
            return read_coco(files, kind, named.is_dir())
        case ".yaml" | ".yml" | ".data" | ".names" | ".labels":
            return read_yolo(files, kind)
        case ".txt" if path.name == "classes.txt":
            return read_yolo(files, kind)
        case ".xlsx" | ".xls" | ".ods" | ".numbers":
            raise IpdError(f"{path} is a workbook. Save it as CSV.")
        case ".zip" | ".tar" | ".gz" | ".tgz":
            raise IpdError(f"{path} is an archive. Unpack it and name the folder.")
        case ".xml" | ".ndjson":
            raise IpdError(f"{path} is in a format that ipd does not read. Export COCO or YOLO.")
        case _:
            return read_people_csv(path)
