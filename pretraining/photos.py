"""The photos that each model may learn from, with everything that is known of their people."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ipd_cli.boxes import CORNERS, Scores, centres, sides
from ipd_cli.dataset.build import build_dataset
from ipd_cli.dataset.duplicates import HELD_OUT, drop_overlap, held_out_ids
from ipd_cli.dataset.recipes import Recipe
from ipd_cli.dataset.store import Dataset, Record
from ipd_cli.detection import PeopleFinder
from ipd_cli.media.hashing import perceptual_hash, sha256_file
from ipd_cli.media.image import open_photo
from ipd_cli.model.people import People
from ipd_cli.training.views import Example
from ipd_cli.types import Kind
from ipd_cli.utils.progress import track
from ipd_cli.utils.tables import Row, read_table
from pretraining.whole_people import Keypoints, with_bodies, with_heads

SETS: dict[str, Kind] = {
    "faces": "faces",
    "bodies": "bodies",
    "faces-alone": "faces",
    "bodies-alone": "bodies",
}
COMMERCIAL = "CC BY 2.0", "CC BY-SA 2.0", "no known restrictions"
LONE_FACES = 560  # of 1,690, which would take time from the photos that have labels
BODY_DETECTOR = "hf:facebook/detr-resnet-50"


@dataclass(frozen=True)
class Photos:
    labelled: list[Dataset]  # with their validation splits
    train: list[Example]  # importance is as labelled, or None
    credits: list[str]


def gather(data: Path, folder: Path, commercial: bool) -> Photos:
    """Builds the datasets in `folder`. No photo of a val or test split is an example."""
    datasets = {name: build(data, name, folder) for name in SETS}
    held_out = held_out_ids(datasets.values())
    datasets["nobody"] = replace(datasets["bodies"], records=_nobody(data / "nobody"))

    labelled, examples, credits = [], [], []
    for name, dataset in datasets.items():
        about = read_about(data / name)
        records = [record for record in dataset.records if record.split != "test"]
        if commercial:
            records = [r for r in records if about[r.name].text("licence") in COMMERCIAL]
            rows = [about[record.name] for record in records]
            credits += [f"{row.text('flickr_url')} ({row.text('licence')})" for row in rows]
        if name == "faces-alone":
            records = sorted(records, key=lambda record: record.sha256)[:LONE_FACES]
        if any(record.has_lead for record in records):
            labelled.append(replace(dataset, records=records))
        train = [record for record in records if record.split == "train"]
        train = drop_overlap(train, held_out, dataset, HELD_OUT)
        for record, people in zip(train, _people(data / name, train), strict=True):
            examples.append(
                Example(record, people, _importance(record, people, about[record.name]))
            )
    return Photos(labelled, examples, sorted(credits))


def build(data: Path, name: str, folder: Path) -> Dataset:
    recipe = Recipe(SETS[name], images=data / name / "images", labels=data / name / "people.csv")
    return build_dataset(name, recipe, folder / name)


def read_about(folder: Path) -> dict[str, Row]:
    """Each photo's source, licence and so on, by its name."""
    return {row.text("image"): row for row in read_table(folder / "photos.csv", ["image"]).rows}


def _nobody(folder: Path) -> list[Record]:
    records = []
    for name, row in read_about(folder).items():
        if row.text("split") == "train":
            path = folder / "images" / name
            photo = open_photo(path)
            record = Record(path.name, path, photo.size, sha256_file(path), "bodies")
            labels = np.zeros(0, bool)
            records.append(replace(record, important=labels, phash=perceptual_hash(photo.image)))
    return records


def _people(folder: Path, records: list[Record]) -> list[People]:
    """Those whom a record has boxes for come first, in its order."""
    if records and records[0].kind == "faces":
        find = PeopleFinder(BODY_DETECTOR, "bodies")
        return [with_bodies(r.boxes, find([r.open()])[0]) for r in track(records, "Finding bodies")]
    known = _keypoints(folder / "keypoints.csv")
    return [with_heads(r.boxes, [known[r.name, *box] for box in r.boxes.tolist()]) for r in records]


def _keypoints(path: Path) -> dict[tuple[object, ...], Keypoints]:
    """By the photo's name and the body's corners."""
    people: dict[tuple[object, ...], Keypoints] = defaultdict(dict)
    if path.is_file():
        table = read_table(path, ("image", *CORNERS))
        names = [column.removesuffix("_x") for column in table.columns if column.endswith("_x")]
        for row in table.rows:
            people[row.text("image"), *map(row.number, CORNERS)] = {
                name: np.array([row.number(f"{name}_x"), row.number(f"{name}_y")])
                for name in names
                if row.text(f"{name}_x")
            }
    return people


def _importance(record: Record, people: People, about: Row) -> Scores | None:
    importance = np.zeros(len(people))
    if record.important is not None:
        importance[record.targets] = 1
        return importance
    if not about.text("lead_x"):
        return None
    # The lead's face is hidden, so only the place of their head was labelled.
    head = np.array([about.number("lead_x"), about.number("lead_y")]) * record.size
    tops = centres(people.bodies) - (0, 0.35) * sides(people.bodies)
    distances = (abs(tops - head) / sides(people.bodies)).max(axis=1)
    distances[people.known("faces")] = np.inf
    if distances.min() < 0.4:
        importance[distances.argmin()] = 1
    return importance if importance.any() else None
