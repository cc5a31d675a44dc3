"""A dataset on disk: dataset.json, images/, and tables of photos, people and what was left out."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Literal, cast, get_args

import numpy as np

from ipd_cli.boxes import CORNERS, Boxes, Flags, Size, as_boxes, sides
from ipd_cli.errors import IpdError, PhotoError
from ipd_cli.media.hashing import sha256_file
from ipd_cli.media.image import WORKING_SIDE, Photo, open_photo
from ipd_cli.types import Kind, Split
from ipd_cli.utils.fs import newest, write_json
from ipd_cli.utils.schema import parse_versioned, versioned
from ipd_cli.utils.tables import Row, read_table, write_table

Edition = Literal["own", "official", "rebuilt"]  # of a set with published figures

FORMAT = 1
HOME = Path("datasets")
MARKER = "dataset.json"
SPLITS: tuple[Split, ...] = get_args(Split)
MISSED = "missed.csv"
PHOTO_COLUMNS = ("image", "width", "height", "sha256", "phash", "source")
COLUMNS = {
    "photos.csv": PHOTO_COLUMNS,
    "people.csv": ("image", *CORNERS, "important", "split"),
    MISSED: (*PHOTO_COLUMNS, "x", "y", "split"),
    "skipped.csv": ("item", "reason", "what"),
}


@dataclass(frozen=True)
class DatasetInfo:
    """The contents of dataset.json."""

    name: str
    people: Kind
    detector: str
    seed: int = 0
    synthetic: bool = False
    edition: Edition = "own"
    terms: str = ""  # credit and licence, which pass to every model trained on the set
    sources: dict[str, str] = field(default_factory=dict)

    @property
    def title(self) -> str:
        edition = {"own": "", "official": ", official split", "rebuilt": ", not the official split"}
        people = f"synthetic {self.people}" if self.synthetic else self.people
        return f"{self.name} ({people}{edition[self.edition]})"


@dataclass(frozen=True, eq=False, slots=True)
class Record:
    """One photo and its people."""

    name: str  # the path under images/, with forward slashes
    path: Path
    size: Size
    sha256: str  # SHA-256 of the file that the boxes were made for
    kind: Kind
    boxes: Boxes = field(default_factory=lambda: as_boxes([]))
    important: Flags | None = None  # None: unlabelled. All false: nobody stands out.
    split: Split = "train"
    source: str = ""
    phash: int = 0  # its perceptual hash
    missed: bool = False  # see `Dataset.missed`
    capture: tuple[str, datetime] | None = None  # its camera and time, known only while building

    @property
    def targets(self) -> list[int]:
        """The indices of the important people."""
        return [] if self.important is None else np.flatnonzero(self.important).tolist()

    @property
    def flags(self) -> list[bool | None]:
        return [None] * len(self.boxes) if self.important is None else self.important.tolist()

    @property
    def has_lead(self) -> bool:
        return bool(self.targets)

    @property
    def has_ranking(self) -> bool:
        """Whether a ranking can be wrong: not if nobody is important, nor if everybody is."""
        return self.has_lead and (self.missed or len(self.targets) < len(self.boxes))

    def contents(self) -> tuple[object, ...]:
        """All that a model or a metric can learn of this photo, as plain values."""
        return self.sha256, self.kind, self.boxes.tolist(), self.important is None, self.targets

    def check_unchanged(self) -> None:
        if not self.path.is_file():
            raise PhotoError(self.path, "missing from its dataset. Build that again")
        if sha256_file(self.path) != self.sha256:
            raise PhotoError(self.path, "changed since its boxes were made. Build its dataset anew")

    def open(self, at_least: int = WORKING_SIDE) -> Photo:
        self.check_unchanged()
        return replace(open_photo(self.path, at_least), sha256=self.sha256)


@dataclass(frozen=True, slots=True)
class Skipped:
    item: str
    reason: str
    what: str = "photo"  # or only a "box" or a "row"


def drop_skipped[T](items: Iterable[T | Skipped], skipped: list[Skipped]) -> Iterator[T]:
    """Pass on what is usable, and add the rest to `skipped`."""
    for item in items:
        if isinstance(item, Skipped):
            skipped.append(item)
        else:
            yield item


@dataclass(frozen=True)
class Dataset:
    folder: Path
    info: DatasetInfo
    records: list[Record]
    # Labelled photos in which the detector missed a marked lead, or everybody. Their boxes are the
    # marked points. Nothing can learn from them, but a figure for raw photos must count them.
    missed: list[Record] = field(default_factory=list)

    def labelled(self, split: Split) -> list[Record]:
        return [r for r in self.records if r.split == split and r.important is not None]

    def unlabelled(self) -> list[Record]:
        return [r for r in self.records if r.split == "train" and r.important is None]

    def parts(self) -> dict[str, list[Record]]:
        train = {"labelled_train": self.labelled("train"), "unlabelled": self.unlabelled()}
        return train | {"val": self.labelled("val"), "test": self.labelled("test")}

    def summary(self, skipped: Iterable[Skipped]) -> dict[str, int]:
        return self.counts() | {"skipped": sum(item.what == "photo" for item in skipped)}

    def counts(self) -> dict[str, int]:
        return {name: len(records) for name, records in self.parts().items()}


def find_dataset(name_or_folder: str | None) -> Path:
    """The folder of the named dataset or, without a name, of the newest."""
    if not name_or_folder:
        if folder := newest(HOME, MARKER):
            return folder
        raise IpdError(f"There is no dataset in {HOME}/. Make one with: ipd build-dataset demo")
    for folder in (Path(name_or_folder), HOME / name_or_folder):
        if (folder / MARKER).is_file():
            return folder
    places = f"neither it nor {HOME / name_or_folder} holds a {MARKER}"
    raise IpdError(f"{name_or_folder} is not a dataset: {places}. Make one with ipd build-dataset.")


def read_datasets(names: Sequence[str]) -> list[Dataset]:
    """Each named dataset once or, without names, the newest."""
    return list(map(read_dataset, dict.fromkeys(map(find_dataset, names or [""]))))


def read_dataset(folder: Path) -> Dataset:
    info = parse_versioned(DatasetInfo, (folder / MARKER).read_bytes(), FORMAT, folder / MARKER)
    photos, people = (_by_image(folder / name) for name in ("photos.csv", "people.csv"))
    if strangers := people.keys() - photos.keys():
        problem = "is not in photos.csv; add photos with ipd build-dataset"
        raise people[min(strangers)][0].error("image", problem)
    if absent := photos.keys() - people.keys():
        raise IpdError(
            f"{folder / 'people.csv'} has no rows for {min(absent)}, as if it were cut short. "
            "Restore it, or remove that photo from photos.csv too."
        )
    dataset = Dataset(folder, info, [])
    for name, rows in people.items():
        boxes = as_boxes([[row.number(corner) for corner in CORNERS] for row in rows])
        flags = [row.flag("important") for row in rows]
        if len({flag is None for flag in flags}) > 1 or sides(boxes).min() <= 0:
            raise rows[0].error("image", "needs boxes with an area, and a label in all or none")
        important = None if flags[0] is None else np.array(flags)
        record = _record(dataset, photos[name][0], rows)
        dataset.records.append(replace(record, boxes=boxes, important=important))
    for rows in _by_image(folder / MISSED).values() if (folder / MISSED).is_file() else ():
        points = as_boxes([[r.number("x"), r.number("y")] * 2 for r in rows if r.text("x")])
        record, leads = _record(dataset, rows[0], rows), np.ones(len(points), bool)
        dataset.missed.append(replace(record, boxes=points, important=leads, missed=True))
    return dataset


def _by_image(path: Path) -> dict[str, list[Row]]:
    rows = defaultdict(list)
    for row in read_table(path, COLUMNS[path.name]).rows:
        rows[row.text("image")].append(row)
    return rows


def _record(dataset: Dataset, photo: Row, people: list[Row]) -> Record:
    name, split = photo.text("image"), cast(Split, people[0].text("split"))
    if Path(name).is_absolute() or ".." in Path(name).parts:
        raise photo.error("image", "lies outside the dataset")
    if not re.fullmatch("0x[0-9a-f]{16}", photo.text("phash")):
        raise photo.error("phash", "is damaged; delete the dataset and build it again")
    for row in people:
        if row.text("split") != split or split not in SPLITS:
            raise row.error("split", "should be train, val or test, and the same for one photo")
    size = int(photo.number("width")), int(photo.number("height"))
    file = name, dataset.folder / "images" / name, size, photo.text("sha256"), dataset.info.people
    return Record(
        *file, split=split, source=photo.text("source"), phash=int(photo.text("phash"), 16)
    )


def read_skipped(folder: Path) -> list[Skipped]:
    rows = read_table(folder / "skipped.csv", ("item", "reason")).rows
    return [Skipped(row.text("item"), row.text("reason"), row.text("what")) for row in rows]


def write_tables(folder: Path, dataset: Dataset, skipped: Iterable[Skipped]) -> None:
    def photo(record: Record) -> tuple[object, ...]:
        return record.name, *record.size, record.sha256, f"{record.phash:#018x}", record.source

    people, missed = [], []
    for record in dataset.records:
        for box, flag in zip(record.boxes.tolist(), record.flags, strict=True):
            people.append((record.name, *box, flag, record.split))
    for record in dataset.missed:
        for point in record.boxes[:, :2].tolist() or [(None, None)]:
            missed.append((*photo(record), *point, record.split))
    tables = map(photo, dataset.records), people, missed, map(astuple, skipped)
    for (name, columns), rows in zip(COLUMNS.items(), tables, strict=True):
        write_table(folder / name, columns, rows)
    write_json(folder / MARKER, versioned(dataset.info, FORMAT))
