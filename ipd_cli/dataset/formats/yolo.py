"""YOLO: data.yaml, and `class cx cy w h` in fractions under labels/, which mirrors images/."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml

from ipd_cli.boxes import from_cxcywh, rescale, to_cxcywh
from ipd_cli.choices import Kind, Split
from ipd_cli.dataset.candidates import Label, Labels, by_class, label_of
from ipd_cli.dataset.formats.classes import CLASS_NAME, people_classes
from ipd_cli.dataset.store import Dataset, Skipped
from ipd_cli.errors import IpdError
from ipd_cli.files import link_or_copy, numbered
from ipd_cli.listing import files_under
from ipd_cli.photos import is_photo
from ipd_cli.schema import parse
from ipd_cli.tables import read_text

# Without an important person, a photo would read as "nobody stands out". So unlabelled photos are
# a part of their own, which other tools ignore. Held-out parts come first and win a shared photo.
PARTS: dict[str, Split] = {"test": "test", "val": "val", "train": "train", "unlabelled": "train"}

_Places = list[Path] | Path | None


@dataclass(frozen=True)
class _Data:
    names: dict[int, str] | list[str]
    path: Path | None = None
    train: _Places = None
    val: _Places = None
    test: _Places = None
    unlabelled: _Places = None


def read_yolo(path: Path, kind: Kind) -> Labels:
    try:
        data = parse(_Data, yaml.safe_load(read_text(path)), path)
    except yaml.YAMLError as error:
        raise IpdError(f"{path} is not valid YAML: {' '.join(str(error).split())}.") from error
    names = data.names if isinstance(data.names, dict) else dict(enumerate(data.names))
    classes = people_classes(names, kind, path)
    # `path` is often left over from another machine.
    root = (
        path.parent / data.path if data.path and (path.parent / data.path).is_dir() else path.parent
    )
    labels = Labels(folder=root / "images" if (root / "images").is_dir() else root)
    for part, split in PARTS.items():
        places = getattr(data, part) or []
        labelled = part != "unlabelled" and any(classes.values())
        # Sets without a validation split often name their training folder twice.
        if part != "train" and places == data.train:
            continue
        for place in places if isinstance(places, list) else [places]:
            for photo in _photos(root, place):
                name = os.path.relpath(photo, labels.folder)
                labels.photos.setdefault(name, _label(photo, name, classes, labelled, split))
    return labels


def _photos(root: Path, place: Path) -> Iterator[Path]:
    if not (root / place).exists() and place.parts[:1] == ("..",):
        place = Path(*place.parts[1:])  # as Roboflow writes it and ultralytics reads it
    place = root / place
    if place.is_file():
        return (
            place.parent / line.strip() for line in read_text(place).splitlines() if line.strip()
        )
    return filter(is_photo, files_under(place))


def _label_file(photo: Path) -> Path:
    parts = list(photo.with_suffix(".txt").parts)
    if "images" in parts:
        parts[len(parts) - 1 - parts[::-1].index("images")] = "labels"
    return Path(*parts)


def _label(
    photo: Path, name: str, classes: dict[int, bool], labelled: bool, split: Split
) -> Label | Skipped:
    file = _label_file(photo)
    lines = [line.split() for line in read_text(file).splitlines()] if file.is_file() else []
    lines = [line for line in lines if line]
    try:
        rows = np.array(lines, dtype=float).reshape(len(lines), 5)
    except ValueError:
        return Skipped(name, f"{file}: each line should be class, cx, cy, w, h")
    if not (abs(rows[:, 1:]) <= 1.01).all():
        return Skipped(name, f"{file}: the boxes should be fractions of the photo")
    rows = rows[np.isin(rows[:, 0], list(classes))]
    if not len(rows):
        return Label(split=split)
    flags = by_class([classes[int(n)] for n in rows[:, 0]]) if labelled else [None] * len(rows)
    return label_of(name, from_cxcywh(rows[:, 1:]), flags, Label(split=split, canvas=(1, 1)))


def write_yolo(dataset: Dataset, folder: Path) -> None:
    parts: dict[str, str] = {}
    for record in dataset.records:
        part = "unlabelled" if record.important is None else record.split
        parts[part] = f"images/{part}"
        # a.jpg and a.png would share a label file, so the second is renamed.
        free = numbered(folder / parts[part] / record.name, is_file=True)
        photo = next(name for name in free if not _label_file(name).exists())
        link_or_copy(record.path, photo)
        boxes = to_cxcywh(rescale(record.boxes, record.size, (1, 1)))
        leads = record.targets
        _label_file(photo).parent.mkdir(parents=True, exist_ok=True)
        _label_file(photo).write_text(
            "".join(
                f"{int(index in leads)} {' '.join(f'{value:.8f}' for value in box)}\n"
                for index, box in enumerate(boxes)
            )
        )
    names = {0: CLASS_NAME[dataset.about.people], 1: "important"}
    (folder / "data.yaml").write_text(yaml.safe_dump({**parts, "names": names}, sort_keys=False))
