"""Which photos and label files make up a YOLO export, and what its classes are called.

ultralytics says so in data.yaml and Darknet in obj.data. A bare list of classes, as Label Studio
writes it, goes with the photos beside it. An export need not hold the photos themselves.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from ipd_cli.dataset.formats.naming import split_named
from ipd_cli.errors import IpdError
from ipd_cli.media.discovery import files_under, is_photo
from ipd_cli.utils.schema import parse
from ipd_cli.utils.tables import read_lines, read_text

NOT_PARTS = {"path", "names", "download", "backup", "masks_dir"}
NOT_LABELS = {"classes.txt", "README.txt", "README.dataset.txt", "README.roboflow.txt"}


@dataclass(frozen=True)
class _Data:
    names: dict[int, str | int] | list[str | int]
    path: str | None = None
    kpt_shape: tuple[int, int] = (0, 0)


@dataclass(frozen=True)
class YoloIndex:
    root: Path
    names: dict[int, str]
    parts: dict[str, list[str]]  # folders of photos, or files that list them
    keypoint_columns: int = 0

    def photos_at(self, written: str) -> Iterator[Path]:
        """One that is known only by its label file ends in .txt."""
        place = _locate(written, self.root)
        if place.suffix.lower() == ".txt" and place.is_file():
            yield from (_locate(line, place.parent, self.root) for line in read_lines(place))
            return
        photos = list(filter(is_photo, _files_under(place)))
        yield from photos
        taken = set(map(label_file, photos))
        for file in label_files(_swap(place, "images", "labels")):
            if file not in taken:
                yield _swap(file, "labels", "images")


def read_index(paths: list[Path]) -> YoloIndex:
    path = paths[0]
    if path.suffix.lower() in (".txt", ".names", ".labels"):
        names = dict(enumerate(read_lines(path)))
        if paths[1:]:  # Roboflow's Darknet export has one in each split's folder
            splits = {p.parent.name: [p.parent.name] for p in paths}
            return YoloIndex(path.parents[1], names, splits)
        place = "images" if (path.parent / "labels").is_dir() else "."
        parts = {p.name: [f"{place}/{p.name}"] for p in (path.parent / "labels").glob("*/")}
        by_split = parts and all(map(split_named, parts))
        return YoloIndex(path.parent, names, parts if by_split else {"train": [place]})
    if paths[1:]:
        raise IpdError(f"Both {path} and {paths[1]} could be the labels. Name one of them.")

    values = _read_darknet(path) if path.suffix.lower() == ".data" else _read_yaml(path)
    data = parse(_Data, values, path)
    listed = data.names if isinstance(data.names, dict) else dict(enumerate(data.names))
    root = path.parent
    if data.path:  # which is often left over from another machine
        root = next(filter(os.path.isdir, (root / data.path, Path(data.path), root)))
    parts = {}
    for key, value in values.items():
        places = [p for p in (value if isinstance(value, list) else [value]) if isinstance(p, str)]
        if key not in NOT_PARTS and any(places):
            parts[str(key).lower()] = places
    names = {number: str(name) for number, name in listed.items()}
    return YoloIndex(root, names, parts, data.kpt_shape[0] * data.kpt_shape[1])


def _read_yaml(path: Path) -> Any:
    try:
        values = yaml.safe_load(read_text(path))
    except yaml.YAMLError as error:
        raise IpdError(f"{path} is not valid YAML: {' '.join(str(error).split())}.") from error
    if isinstance(values, dict) and not values.get("names") and str(values.get("nc")).isdecimal():
        values["names"] = [f"class_{number}" for number in range(min(int(values["nc"]), 10_000))]
    return values


def _read_darknet(path: Path) -> dict[str, Any]:
    pairs = (line.partition("#")[0].partition("=") for line in read_lines(path))
    values = {key.strip(): value.strip() for key, _, value in pairs}
    return values | {"names": read_lines(_locate(values.get("names", "obj.names"), path.parent))}


def _locate(written: str, *folders: Path) -> Path:
    """A path may be behind CVAT's data/, Roboflow's ../ or another machine's folders."""
    path = Path(written.replace("\\", "/"))
    # One folder alone says too little: valid/images must not turn into images.
    shortest = 1 if path.suffix or path.parts[:-1] in (("data",), ("..",)) else 2
    endings = [Path(*path.parts[start:]) for start in range(1, len(path.parts) - shortest + 1)]
    for place in (*(folder / p for p in (path, *endings) for folder in folders), path):
        labels = label_file(place) if is_photo(place) else _swap(place, "images", "labels")
        if any(map(os.path.exists, (place, labels))):
            return place
    return folders[0] / path


def label_file(photo: Path) -> Path:
    """Under labels/, which mirrors images/, or else beside the photo, as Darknet has it."""
    beside = photo.with_suffix(".txt")
    mirrored = _swap(beside, "images", "labels")
    return next(filter(os.path.isfile, (mirrored, beside, mirrored.with_suffix(".TXT"))), mirrored)


def label_files(folder: Path) -> list[Path]:
    texts = (file for file in _files_under(folder) if file.suffix.lower() == ".txt")
    return [file for file in texts if file.name not in NOT_LABELS]


def _files_under(folder: Path) -> list[Path]:
    return list(files_under(folder)) if os.path.isdir(folder) else []


def _swap(path: Path, old: str, new: str) -> Path:
    """With its last folder of that name renamed."""
    parts = list(path.parts)
    if old in parts:
        parts[len(parts) - 1 - parts[::-1].index(old)] = new
    return Path(*parts)
