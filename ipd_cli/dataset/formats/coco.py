"""COCO JSON: `bbox` is left, top, width, height, and importance an attribute or a category."""

import json
import os
import re
from collections import Counter, defaultdict
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from pydantic import FiniteFloat

from ipd_cli.boxes import as_boxes, convention_fault, from_xywh, to_xywh
from ipd_cli.dataset.formats import naming
from ipd_cli.dataset.labels import Label, Labels, by_class, label_of
from ipd_cli.dataset.store import Dataset, Skipped
from ipd_cli.errors import IpdError
from ipd_cli.types import Kind, Split
from ipd_cli.utils.fs import copy_file, write_json
from ipd_cli.utils.schema import parse
from ipd_cli.utils.tables import as_flag, read_text


@dataclass(frozen=True, slots=True)
class _Image:
    id: int | str
    file_name: str
    width: int | None = None
    height: int | None = None
    split: Split | None = None  # not COCO's own; other tools ignore it


@dataclass(frozen=True, slots=True)
class _Annotation:
    image_id: int | str
    category_id: int | str
    bbox: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    iscrowd: bool | int | None = False
    segmentation: Any = None
    attributes: dict[str, Any] = field(default_factory=dict)

    @property
    def important(self) -> str:
        """The attribute as text, whether it is a checkbox, a number or a choice."""
        values = (value for name, value in self.attributes.items() if naming.means_important(name))
        value = next(values, None)
        return "" if value in (None, "__undefined__") else str(value)

    @property
    def is_crowd(self) -> bool:
        """CVAT, which gives every shape `occluded`, calls every mask a crowd."""
        return bool(self.iscrowd) and "occluded" not in self.attributes

    @property
    def rect(self) -> tuple[float, ...]:
        """Around the box as CVAT shows it, which is turned by its `rotation`."""
        degrees = self.attributes.get("rotation")
        if not degrees or not isinstance(degrees, int | float):
            return self.bbox
        cos, sin = abs(np.cos(np.radians(degrees))), abs(np.sin(np.radians(degrees)))
        x, y, w, h = self.bbox
        width, height = w * cos + h * sin, w * sin + h * cos
        return x + (w - width) / 2, y + (h - height) / 2, width, height


@dataclass(frozen=True, slots=True)
class _Category:
    id: int | str
    name: str
    supercategory: str | None = None


@dataclass(frozen=True)
class _File:
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]
    info: Any = None

    @property
    def by_label_studio(self) -> bool:
        return isinstance(self.info, dict) and self.info.get("contributor") == "Label Studio"


def read_coco(paths: list[Path], kind: Kind, is_export: bool = False) -> Labels:
    """The files in an export's folder are its splits, and are named after them."""
    files = {path: _load(path) for path in paths}
    folders = {path: _photo_folder(path, file) for path, file in files.items()}
    found = [folder for folder in folders.values() if folder]
    labels = Labels(folder=Path(os.path.commonpath(found)) if found else None)
    for path, file in files.items():
        split = naming.split_named(_subset(path)) if is_export else None
        if split == "train" and not paths[1:]:  # tools call a whole set that, unless told otherwise
            split = None
        for name, label in _read_photos(path, file, kind, labels.skipped_rows):
            if len(found) > 1 and (folder := folders[path]):
                name = Path(os.path.relpath(folder, labels.folder), name).as_posix()
            elif file.by_label_studio and not found:
                name = naming.before_upload(name)
            if isinstance(label, Label):
                label = replace(label, split=label.split or split)
            twice = Skipped(name, "listed twice; export only one person's labels for each photo")
            labels.photos[name] = twice if name in labels.photos else label
    for other in sorted(set(paths[0].parent.glob("[!.]*.json")) - set(paths)) if is_export else ():
        labels.skipped_rows.append(Skipped(str(other), "not read; give it to --labels", "row"))
    return labels


def _load(path: Path) -> _File:
    try:
        values = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise IpdError(f"{path} is not valid JSON: {error}.") from error
    if not isinstance(values, dict) or "images" not in values:
        raise IpdError(f"{path} is JSON, but not COCO's. Export the labels as COCO or YOLO.")
    return parse(_File, values, path)


def _subset(path: Path) -> str:
    """From CVAT's annotations/instances_Train.json, or Roboflow's train/_annotations.coco.json."""
    if path.name.startswith("_"):
        return path.parent.name
    return re.sub("^(instances|person_keypoints)_", "", path.stem)


def _photo_folder(path: Path, file: _File) -> Path | None:
    """The first of the usual places that holds a photo of the file's."""
    places = [path.parent / "images", path.parent]
    if path.resolve().parent.name == "annotations":
        above, subset = Path(os.path.normpath(path.parent / "..")), _subset(path)
        places += [above / "images" / subset, above / "images", above / subset]
    for folder in places:
        for image in file.images:
            name = PureWindowsPath(image.file_name)  # knows both kinds of slash
            if any(map(os.path.isfile, (folder / name.as_posix(), folder / name.name))):
                return folder
    return None


def _read_photos(
    path: Path, file: _File, kind: Kind, skipped: list[Skipped]
) -> list[tuple[str, Label | Skipped]]:
    boxes = Counter(str(annotation.category_id) for annotation in file.annotations)
    parents = {category.supercategory for category in file.categories}  # Roboflow lists them too
    categories = (c for c in file.categories if boxes[str(c.id)] or c.name not in parents)
    names = {str(category.id): category.name for category in categories}
    classes = naming.people_classes(names, boxes, kind, path)

    people: defaultdict[str, list[_Annotation]] = defaultdict(list)
    for person in file.annotations:
        category = str(person.category_id)
        if category in names and category not in classes:
            continue
        if person.is_crowd and not (classes.get(category) or as_flag(person.important)):
            skipped.append(Skipped(f"{path}, box {list(person.bbox)}", "it is a crowd", "box"))
        else:
            people[str(person.image_id)].append(person)
    images = file.images
    pairs = [(person, image) for image in images for person in people.get(str(image.id), [])]
    rects = as_boxes([person.bbox for person, _ in pairs])
    sizes = [(image.width or np.inf, image.height or np.inf) for _, image in pairs]
    if not file.by_label_studio and (fault := convention_fault(rects, sizes, xywh=True)):
        raise IpdError(f"{path}, {pairs[fault[0]][1].file_name}: {fault[1]}.")

    photos = [(i.file_name, _label(file, i, people.pop(str(i.id), []), classes)) for i in images]
    skipped += [Skipped(f"{path}, image_id {key}", "not among its images", "row") for key in people]
    return photos


def _label(
    file: _File, image: _Image, people: list[_Annotation], classes: dict[str, bool]
) -> Label | Skipped:
    name, flags = image.file_name, []
    for person in people:
        if str(person.category_id) not in classes:
            return Skipped(name, f"there is no category {person.category_id}")
        if person.important and as_flag(person.important) is None:
            return Skipped(name, f"important should be true or false, not {person.important!r}")
        flags.append(classes[str(person.category_id)] or as_flag(person.important))
    if not people:
        return Label(split=image.split)
    if any(classes.values()):
        flags = by_class(list(map(bool, flags)))

    canvas = (image.width, image.height) if image.width and image.height else None
    rest = Label(split=image.split, canvas=canvas, if_sideways="turn the boxes")
    boxes = from_xywh(as_boxes([person.rect for person in people]))
    if file.by_label_studio and canvas:
        # It shows photos upright, but gives their size as stored. Rectangles are in the pixels
        # that it shows, and polygons are stretched to the size that it gives.
        polygons = [bool(person.segmentation) for person in people]
        if all(polygons):
            boxes, rest = boxes / np.tile(canvas, 2), replace(rest, canvas=(1, 1))
        else:
            rest = replace(rest, if_sideways="refuse" if any(polygons) else "turn the canvas")
    return label_of(name, boxes, flags, rest)


def write_coco(dataset: Dataset, folder: Path) -> None:
    info, images, people = dataset.info, [], list[dict[str, Any]]()
    for number, record in enumerate(dataset.records, 1):
        copy_file(record.path, folder / "images" / record.name)
        images.append(asdict(_Image(number, record.name, *record.size, record.split)))
        for bbox, flag in zip(to_xywh(record.boxes).round(2).tolist(), record.flags, strict=True):
            attributes = {} if flag is None else {"important": flag}
            person = _Annotation(number, 1, bbox, 0, [], attributes)
            area = round(bbox[2] * bbox[3], 2)
            people.append({"id": len(people) + 1, "area": area, **asdict(person)})
    header = {"info": {"description": f"{info.title}. {info.terms}".strip()}, "licenses": []}
    categories = [asdict(_Category(1, naming.CLASS_NAME[info.people], ""))]
    content = {"categories": categories, "images": images, "annotations": people}
    write_json(folder / "annotations.json", header | content)
