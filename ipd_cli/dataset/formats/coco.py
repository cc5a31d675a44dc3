"""COCO JSON as CVAT writes it: `bbox` is left, top, width, height; see `attributes.important`."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import AliasChoices, Field, FiniteFloat

from ipd_cli.boxes import as_boxes, from_xywh, sides, to_xywh
from ipd_cli.choices import Kind, Split
from ipd_cli.dataset.candidates import Label, Labels, by_class, label_of
from ipd_cli.dataset.formats.classes import CLASS_NAME, people_classes
from ipd_cli.dataset.store import Dataset, Skipped
from ipd_cli.errors import IpdError
from ipd_cli.files import link_or_copy, write_json
from ipd_cli.schema import parse
from ipd_cli.tables import read_text

_SPELLINGS = "important", "Important", "IMPORTANT", "is_important"


@dataclass(frozen=True, slots=True)
class _Image:
    id: int | str
    file_name: str
    width: int = 0
    height: int = 0
    split: Split | None = None  # not COCO's own; other tools ignore it


@dataclass(frozen=True, slots=True)
class _Attributes:
    # "true", "yes", 1 and their opposites are read too.
    important: Annotated[bool | None, Field(validation_alias=AliasChoices(*_SPELLINGS))] = None


@dataclass(frozen=True, slots=True)
class _Annotation:
    image_id: int | str
    category_id: int | str
    bbox: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    iscrowd: bool = False
    attributes: _Attributes = field(default_factory=_Attributes)


@dataclass(frozen=True, slots=True)
class _Category:
    id: int | str
    name: str


@dataclass(frozen=True)
class _File:
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]


def read_coco(path: Path, kind: Kind) -> Labels:
    try:
        file = parse(_File, json.loads(read_text(path)), path)
    except json.JSONDecodeError as error:
        raise IpdError(f"{path} is not valid JSON: {error}.") from error
    classes = people_classes({str(c.id): c.name for c in file.categories}, kind, path)
    people: defaultdict[str, list[_Annotation]] = defaultdict(list)
    for annotation in file.annotations:
        if str(annotation.category_id) in classes and not annotation.iscrowd:
            people[str(annotation.image_id)].append(annotation)
    _check_box_convention(path, file.images, people)

    labels = Labels(folder=path.parent / "images")
    for image in file.images:
        rows = people.pop(str(image.id), [])
        boxes = from_xywh(as_boxes([person.bbox for person in rows]))
        flags = [person.attributes.important for person in rows]
        if any(classes.values()):
            flags = by_class(
                [classes[str(p.category_id)] or bool(p.attributes.important) for p in rows]
            )
        canvas = (image.width, image.height) if image.width > 0 < image.height else None
        name, place = image.file_name, Label(split=image.split, canvas=canvas)
        label = label_of(name, boxes, flags, place) if rows else place
        labels.photos[name] = Skipped(name, "listed twice") if name in labels.photos else label
    labels.skipped_rows += [
        Skipped(f"{path}, image_id {key}", "not among its images", "row") for key in people
    ]
    return labels


def _check_box_convention(
    path: Path, images: list[_Image], people: dict[str, list[_Annotation]]
) -> None:
    pairs = [(person, image) for image in images for person in people.get(str(image.id), [])]
    if not pairs:
        return
    rects = as_boxes([person.bbox for person, _ in pairs])
    if rects.max() < 2:
        raise IpdError(f"{path}: the boxes look like fractions of the photo. COCO's are in pixels.")
    edges = np.array([(image.width, image.height) for _, image in pairs]) * 1.01
    fit_as_corners = (sides(rects) > 0).all() and (rects[:, 2:] <= edges).all()
    overhanging = (from_xywh(rects)[:, 2:] > edges).any(axis=1)
    if fit_as_corners and overhanging.mean() > 0.2:
        raise IpdError(
            f"{path}: the boxes of {pairs[overhanging.argmax()][1].file_name} leave the photo, as "
            "if they were x1, y1, x2, y2. COCO's are left, top, width, height."
        )


def write_coco(dataset: Dataset, folder: Path) -> None:
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for number, record in enumerate(dataset.records, 1):
        link_or_copy(record.path, folder / "images" / record.name)
        width, height = record.size
        images.append(
            {
                "id": number,
                "file_name": record.name,
                "width": width,
                "height": height,
                "split": record.split,
            }
        )
        for index, bbox in enumerate(to_xywh(record.boxes).round(2).tolist()):
            attributes = (
                {} if record.important is None else {"important": bool(record.important[index])}
            )
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": number,
                    "category_id": 1,
                    "bbox": bbox,
                    "area": round(bbox[2] * bbox[3], 2),
                    "iscrowd": 0,
                    "segmentation": [],
                    "attributes": attributes,
                }
            )
    about = dataset.about
    write_json(
        folder / "annotations.json",
        {
            "info": {"description": f"{about.title}. {about.terms}".strip()},
            "licenses": [],
            "categories": [{"id": 1, "name": CLASS_NAME[about.people], "supercategory": ""}],
            "images": images,
            "annotations": annotations,
        },
    )
