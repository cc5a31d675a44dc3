"""Which photos' labels has a model seen? Saving a photo again does not make it a new one.

A model's card marks each with the start of its SHA-256 and, after a colon, its perceptual hash.
"""

import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ipd_cli.boxes import Flags
from ipd_cli.dataset.likeness import near_pairs
from ipd_cli.dataset.stamp import look_of
from ipd_cli.dataset.store import Dataset, Record
from ipd_cli.errors import PhotoError
from ipd_cli.model.checkpoint import FILENAME, Card, Model
from ipd_cli.photos import open_photo
from ipd_cli.streams import map_ahead
from ipd_cli.tables import Row, read_table

DIGITS = 12  # of a SHA-256

# Why photos are left out
TRAINED_ON = "the model was trained on"
VALIDATED_ON = "chose the model, as its validation photos"
HELD_OUT = "are also in a val or test split"

log = logging.getLogger(__name__)


def marks_of(records: Iterable[Record]) -> set[str]:
    return {f"{record.digest[:DIGITS]}:{record.look:016x}" for record in records}


def held_out_marks(datasets: Iterable[Dataset]) -> set[str]:
    return marks_of(r for d in datasets for r in d.records + d.missed if r.split != "train")


def is_among(records: Sequence[Record], marks: Iterable[str], dataset: Dataset) -> Flags:
    """Whether each of the dataset's `records` is one of the marked photos, or a near copy.

    Published figures are for the official splits as they are, so there only the same file counts.
    """
    pairs = [mark.partition(":") for mark in marks]
    digests = {digest for digest, _, _ in pairs}
    found = np.array([record.digest[:DIGITS] in digests for record in records], bool)
    if dataset.about.edition != "official":
        looks = [int(look, 16) for _, _, look in pairs if look]
        for index, _ in near_pairs([record.look for record in records], looks):
            found[index] = True
    return found


def without(
    records: Sequence[Record], marks: Iterable[str], dataset: Dataset, which: str
) -> list[Record]:
    found = is_among(records, marks, dataset)
    if found.any():
        log.warning("Leaving out %d photos that %s.", found.sum(), which)
    return [record for record, left_out in zip(records, found, strict=True) if not left_out]


def complete_card(model: Model) -> Card:
    """Format 1 had only the SHA-256 of training photos. The rest comes from the model's run."""
    card, photos = model.card, model.path.with_name("photos.csv")
    if card.validated or model.path.name != FILENAME or not photos.is_file():
        return card

    def mark(row: Row) -> str:
        digest = row.text("sha256")[:DIGITS]
        with suppress(PhotoError):
            return f"{digest}:{look_of(open_photo(Path(row.text('image')), 160).image):016x}"
        return digest

    rows = list(read_table(photos, ("image", "sha256", "role")).rows)
    labelled, val = ([row for row in rows if row.text("role") == r] for r in ("labelled", "val"))
    seen = [*card.seen, *map_ahead(mark, labelled)]
    return replace(card, seen=seen, validated=list(map_ahead(mark, val)))
