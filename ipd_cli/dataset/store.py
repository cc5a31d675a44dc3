"""A dataset on disk: dataset.json, images/, and tables of photos, people and what was left out."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass, field, replace
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import Literal, TypeAlias, TypeVar, cast, get_args

import numpy as np

from ipd_cli.boxes import CORNERS, Boxes, Flags, Size, as_boxes, sides
from ipd_cli.errors import IpdError, PhotoError
from ipd_cli.media.hashing import sha256_file
from ipd_cli.media.image import WORKING_SIDE, Photo, open_photo
from ipd_cli.types import Kind, Split
from ipd_cli.utils.fs import newest, write_json
from ipd_cli.utils.schema import parse_versioned, versioned
from ipd_cli.utils.tables import Row, read_table, write_table

Edition: TypeAlias = Literal["own", "official", "rebuilt"]  # of a set with published figures
T = TypeVar("T")

FORMAT = 1
HOME = Path("datasets")
MARKER = "dataset.json"
SPLITS: tuple[Split, ...] = get_args(Split)
PEOPLE_COLUMNS = ("image", *CORNERS, "important", "split")
PHOTO_COLUMNS = ("image", "width", "height", "sha256", "phash", "source")
MISSED = "missed.csv"
MISSED_COLUMNS = (*PHOTO_COLUMNS, "x", "y", "split")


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
    boxes: Boxes
    important: Flags | None  # None: unlabelled. All false: nobody stands out.
    split: Split
    source: str = ""
    phash: int = 0  # its perceptual hash
    missed: bool = False  # see `Dataset.missed`
    capture: tuple[str, datetime] | None = None  # its camera and time, known only while building

    @property
    def targets(self) -> list[int]:
        """The indices of the important people."""
        return [] if self.important is None else np.flatnonzero(self.important).tolist()

    @property
    def has_lead(self) -> bool:
        return bool(self.targets)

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


def drop_skipped(items: Iterable[T | Skipped], skipped: list[Skipped]) -> Iterator[T]:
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
        return {
            "labelled_train": self.labelled("train"),
            "unlabelled": self.unlabelled(),
            "val": self.labelled("val"),
            "test": self.labelled("test"),
        }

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
    raise IpdError(
        f"{name_or_folder} is not a dataset: neither it nor {HOME / name_or_folder} holds a "
        f"{MARKER}. Make one with ipd build-dataset."
    )


def read_datasets(names: Sequence[str]) -> list[Dataset]:
    """Each named dataset once or, without names, the newest."""
    return list(map(read_dataset, dict.fromkeys(map(find_dataset, names or [""]))))


def read_dataset(folder: Path) -> Dataset:
    info = parse_versioned(DatasetInfo, (folder / MARKER).read_bytes(), FORMAT, folder / MARKER)
    photos = {
        row.text("image"): row for row in read_table(folder / "photos.csv", PHOTO_COLUMNS).rows
    }
    people: defaultdict[str, list[_Person]] = defaultdict(list)
    for row in read_table(folder / "people.csv", PEOPLE_COLUMNS).rows:
        if row.text("image") not in photos:
            raise row.error("image", "is not in photos.csv; add photos with ipd build-dataset")
        box = [row.number(corner) for corner in CORNERS]
        people[row.text("image")].append((box, row.flag("important"), _split(row)))
    if len(people) < len(photos):
        raise IpdError(
            f"{folder / 'people.csv'} has no rows for {min(photos.keys() - people.keys())}, as if "
            "it were cut short. Restore it, or remove that photo from photos.csv too."
        )
    records = [_record(folder, info.people, photos[name], rows) for name, rows in people.items()]
    return Dataset(folder, info, records, list(_read_missed(folder, info.people)))


def _read_missed(folder: Path, kind: Kind) -> Iterator[Record]:
    rows = read_table(folder / MISSED, MISSED_COLUMNS).rows if (folder / MISSED).is_file() else ()
    for _, group in groupby(rows, lambda row: row.text("image")):
        leads = list(group)
        points = [[row.number("x"), row.number("y")] * 2 for row in leads if row.text("x")]
        important = np.ones(len(points), bool)
        record = _photo(folder, kind, leads[0], as_boxes(points), important, _split(leads[0]))
        yield replace(record, missed=True)


def _split(row: Row) -> Split:
    if row.text("split") not in SPLITS:
        raise row.error("split", "should be train, val or test")
    return cast(Split, row.text("split"))


_Person: TypeAlias = tuple[list[float], bool | None, Split]


def _record(folder: Path, kind: Kind, photo: Row, people: list[_Person]) -> Record:
    name = photo.text("image")
    corners, flags, splits = zip(*people, strict=True)
    boxes = as_boxes(corners)
    if len(set(splits)) > 1 or len({flag is None for flag in flags}) > 1 or sides(boxes).min() <= 0:
        raise IpdError(
            f"{folder / 'people.csv'}: the rows of {name} need boxes with an area, one split, "
            "and a label in all or none of them."
        )
    important = None if flags[0] is None else np.array(flags)
    return _photo(folder, kind, photo, boxes, important, splits[0])


def _photo(
    folder: Path, kind: Kind, photo: Row, boxes: Boxes, important: Flags | None, split: Split
) -> Record:
    name = photo.text("image")
    if Path(name).is_absolute() or ".." in Path(name).parts:
        raise photo.error("image", "lies outside the dataset")
    if not re.fullmatch("0x[0-9a-f]{16}", photo.text("phash")):
        raise photo.error("phash", "is damaged; delete the dataset and build it again")
    return Record(
        name=name,
        path=folder / "images" / name,
        size=(int(photo.number("width")), int(photo.number("height"))),
        sha256=photo.text("sha256"),
        kind=kind,
        boxes=boxes,
        important=important,
        split=split,
        source=photo.text("source"),
        phash=int(photo.text("phash"), 16),
    )


def read_skipped(folder: Path) -> list[Skipped]:
    rows = read_table(folder / "skipped.csv", ("item", "reason")).rows
    return [Skipped(row.text("item"), row.text("reason"), row.text("what")) for row in rows]


def write_tables(folder: Path, dataset: Dataset, skipped: Iterable[Skipped]) -> None:
    def photo(record: Record) -> tuple[object, ...]:
        return record.name, *record.size, record.sha256, f"{record.phash:#018x}", record.source

    people = (
        (r.name, *box, None if r.important is None else bool(r.important[index]), r.split)
        for r in dataset.records
        for index, box in enumerate(r.boxes.tolist())
    )
    missed = (
        (*photo(r), *point, r.split)
        for r in dataset.missed
        for point in r.boxes[:, :2].tolist() or [(None, None)]
    )
    write_table(folder / MISSED, MISSED_COLUMNS, missed)
    write_table(folder / "people.csv", PEOPLE_COLUMNS, people)
    write_table(folder / "photos.csv", PHOTO_COLUMNS, map(photo, dataset.records))
    write_table(folder / "skipped.csv", ("item", "reason", "what"), map(astuple, skipped))
    write_json(folder / MARKER, versioned(dataset.info, FORMAT))
