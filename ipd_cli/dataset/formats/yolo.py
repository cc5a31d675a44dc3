"""YOLO: a text file per photo, with a row per person in fractions of the photo."""

import os
import re
from collections import Counter
from pathlib import Path

import numpy as np
import yaml

from ipd_cli.boxes import as_boxes, from_cxcywh, rescale, to_cxcywh
from ipd_cli.dataset.formats import naming
from ipd_cli.dataset.formats.yolo_index import YoloIndex, label_file, label_files, read_index
from ipd_cli.dataset.labels import Label, Labels, by_class, label_of
from ipd_cli.dataset.store import Dataset, Skipped
from ipd_cli.errors import IpdError
from ipd_cli.types import Kind
from ipd_cli.utils.fs import atomic_write, copy_file, numbered_names
from ipd_cli.utils.tables import read_lines, read_text

# Without an important person, a photo would read as "nobody stands out". So unlabelled photos are
# a part of their own, which other tools ignore.
UNLABELLED = "unlabelled"
LABEL_ROW = re.compile(r"\s*\d+([ \t]+-?[\d.e-]+){4}")


def read_yolo(paths: list[Path], kind: Kind) -> Labels:
    path, index, labels = paths[0], read_index(paths), Labels()
    part_of = _photos_by_part(path, index, labels.skipped_rows)
    rows = {photo: _rows(label_file(photo), index) for photo in part_of}
    if part_of and not any(rows.values()):
        missing = label_file(next(iter(part_of)))
        raise IpdError(f"{path} leads to no labels. For example, {missing} is missing or empty.")
    counts = Counter(c for read in rows.values() if isinstance(read, list) for c, _ in read)
    classes = naming.people_classes(index.names, counts, kind, path)

    # The format demands a part named train, so that alone is no choice of splits.
    split_as_given = bool(set(part_of.values()) - {"train", UNLABELLED})
    names = _photo_names(list(part_of), index.root, labels)
    for photo, part in part_of.items():
        name, read = names[photo], rows[photo]
        split = naming.split_named(part) if split_as_given else None
        if isinstance(read, str):
            labels.photos[name] = Skipped(name, f"{label_file(photo)}: {read}")
        elif people := [(classes[number], box) for number, box in read if number in classes]:
            labelled = part != UNLABELLED and any(classes.values())
            flags = by_class([flag for flag, _ in people]) if labelled else [None] * len(people)
            boxes = as_boxes([box for _, box in people])
            labels.photos[name] = label_of(name, boxes, flags, Label(split=split, canvas=(1, 1)))
        else:
            labels.photos[name] = Label(split=split)

    used = {os.path.realpath(label_file(photo)) for photo in part_of}
    roots = dict.fromkeys((index.root, path.parent))  # which are mostly the same
    for file in dict.fromkeys(file for root in roots for file in label_files(root)):
        if os.path.realpath(file) not in used and LABEL_ROW.match(read_text(file)):
            labels.skipped_rows.append(Skipped(str(file), f"no part of {path} has it", "row"))
    return labels


def _photos_by_part(path: Path, index: YoloIndex, skipped: list[Skipped]) -> dict[Path, str]:
    """Held-out parts win a shared photo, but sets without them often name train's place twice."""
    order = {"test": 0, "val": 1}
    part_of: dict[Path, str] = {}
    for part in sorted(index.parts, key=lambda part: order.get(naming.split_named(part) or "", 2)):
        if part != "train" and index.parts[part] == index.parts.get("train"):
            continue
        for written in index.parts[part]:
            photos = list(index.photos_at(written))
            if not photos and naming.split_named(part):
                skipped.append(Skipped(f"{path}, {part}", f"{written} has no photos", "row"))
            for photo in photos:
                part_of.setdefault(Path(os.path.normpath(photo)), part)
    return part_of


def _photo_names(photos: list[Path], root: Path, labels: Labels) -> dict[Path, str]:
    """Under the export's folder of photos, which this notes in `labels` if it has any."""
    images = Path(os.path.abspath(root / "images"))
    places = {photo: Path(os.path.abspath(photo)) for photo in photos}
    in_images = all(place.is_relative_to(images) for place in places.values())
    folder, names = images if in_images else images.parent, {}
    by_label_studio = (root / "notes.json").is_file()
    for photo, place in places.items():
        name = place.relative_to(os.path.commonpath([folder, place])).as_posix()
        if photo.suffix == ".txt":
            name = name.removesuffix(".txt")
            name = naming.before_upload(name) if by_label_studio else name
        elif photo.is_file() and place.is_relative_to(folder):
            labels.folder = root / "images" if in_images else root
        elif photo.is_file():
            labels.elsewhere[name] = photo
        names[photo] = name
    return names


def _rows(file: Path, index: YoloIndex) -> list[tuple[int, list[float]]] | str:
    """Each row's class and corners, or what is wrong with the file."""
    people = []
    for line in read_lines(file) if file.is_file() else ():
        try:
            number, *values = map(float, line.split())
        except ValueError:
            return f"{line[:40]!r} is not a row of numbers"
        if len(values) in (4, 5, 4 + index.keypoint_columns):  # a fifth is a track or a score
            values = values[:4]
            box = from_cxcywh(as_boxes(values))[0].tolist()
        elif len(values) >= 6:  # a polygon or a turned box, which may end with a track
            values = values[: len(values) // 2 * 2]
            points = np.reshape(values, (-1, 2))
            box = [*points.min(axis=0).tolist(), *points.max(axis=0).tolist()]
        else:
            return "each line should be class, cx, cy, w, h, or a class and a polygon"
        if not all(-0.5 <= value <= 1.5 for value in values):  # a turned box may stick out
            return "the boxes should be fractions of the photo"
        if number not in index.names:
            return f"there is no class {number:g}"
        people.append((int(number), box))
    return people


def write_yolo(dataset: Dataset, folder: Path) -> None:
    parts: dict[str, str] = {}
    for record in dataset.records:
        part = UNLABELLED if record.important is None else record.split
        parts[part] = f"images/{part}"
        # a.jpg and a.png would share a label file, so the second is renamed.
        free = numbered_names(folder / parts[part] / record.name, is_file=True)
        photo = next(name for name in free if not label_file(name).exists())
        copy_file(record.path, photo)
        boxes = to_cxcywh(rescale(record.boxes, record.size, (1, 1)))
        people = zip(record.flags, boxes, strict=True)
        rows = [f"{int(bool(flag))} {' '.join(f'{v:.8f}' for v in box)}\n" for flag, box in people]
        atomic_write(label_file(photo), "".join(rows).encode())
    names = {0: naming.CLASS_NAME[dataset.info.people], 1: "important"}
    (folder / "data.yaml").write_text(yaml.safe_dump({**parts, "names": names}, sort_keys=False))
