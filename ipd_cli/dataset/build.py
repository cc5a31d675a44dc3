"""From a recipe to a dataset: gather photos, survey them, split them, write them."""

import logging
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from ipd_cli.dataset.candidates import Candidate, Labels
from ipd_cli.dataset.formats.people_csv import read_people_csv
from ipd_cli.dataset.publish import staging
from ipd_cli.dataset.recipes import Recipe
from ipd_cli.dataset.sources.folder import from_folder
from ipd_cli.dataset.sources.synthetic import synthetic_photos
from ipd_cli.dataset.splits import Member, assign_splits, leaks
from ipd_cli.dataset.store import MARKER, About, Dataset, Skipped, Split, read_dataset, write_tables
from ipd_cli.dataset.survey import Surveyed, survey
from ipd_cli.detection import DEFAULT_DETECTOR
from ipd_cli.detection.cached import CachedDetector
from ipd_cli.errors import IpdError
from ipd_cli.files import link_or_copy
from ipd_cli.progress import track
from ipd_cli.tables import write_table

T = TypeVar("T")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Built:
    dataset: Dataset
    skipped: list[Skipped]


def build_dataset(name: str, recipe: Recipe, folder: Path, device: str = "auto") -> Built:
    about = About(
        name=name,
        people=recipe.people,
        detector=recipe.detector or DEFAULT_DETECTOR[recipe.people],
        seed=recipe.seed,
        synthetic=bool(recipe.synthetic),
        terms=recipe.terms,
        sources=recipe.sources,
    )
    detector = CachedDetector(about.detector, about.people, device)
    skipped: list[Skipped] = []
    with staging(folder) as staged:
        scratch = staged / "scratch"
        candidates = list(_set_aside(_gather(recipe, scratch), skipped))
        surveyed = survey(track(candidates, "Reading photos"), detector, recipe.min_people)
        photos = list(_set_aside(surveyed, skipped))
        photos = list(_set_aside(_split(photos, recipe, _earlier_splits(folder)), skipped))
        if not photos:
            why = f" The first, {skipped[0].item}: {skipped[0].reason}." if skipped else ""
            raise IpdError(f"No photo could be used for {name}.{why}")
        for photo in track(photos, "Storing photos"):
            link_or_copy(photo.record.path, staged / "images" / photo.record.name)
        shutil.rmtree(scratch, ignore_errors=True)
        _report_leaks(photos, staged, folder)
        write_tables(staged, about, [photo.record for photo in photos], skipped)
    records = [replace(p.record, path=folder / "images" / p.record.name) for p in photos]
    return Built(Dataset(folder, about, records), skipped)


def _set_aside(items: Iterable[T | Skipped], skipped: list[Skipped]) -> Iterator[T]:
    for item in items:
        if isinstance(item, Skipped):
            skipped.append(item)
        else:
            yield item


def _gather(recipe: Recipe, scratch: Path) -> Iterator[Candidate | Skipped]:
    if recipe.synthetic:
        yield from synthetic_photos(recipe.synthetic, recipe.seed, scratch)
    if recipe.images:
        labels = read_people_csv(recipe.labels) if recipe.labels else Labels()
        yield from from_folder(recipe.images, labels)


def _earlier_splits(folder: Path) -> dict[str, Split]:
    """The last build's splits by digest, unless nothing can have been trained on it."""
    if not (folder / MARKER).is_file():
        return {}
    earlier = read_dataset(folder)
    if len(earlier.unlabelled()) == len(earlier.records):
        return {}
    return {record.digest: record.split for record in earlier.records}


def _split(
    photos: list[Surveyed], recipe: Recipe, earlier: dict[str, Split]
) -> Iterator[Surveyed | Skipped]:
    members = [
        Member(
            name=photo.record.name,
            digest=photo.record.digest,
            fingerprint=photo.fingerprint,
            labelled=photo.record.important is not None,
            given=photo.given,
            earlier=earlier.get(photo.record.digest),
        )
        for photo in photos
    ]
    for photo, split in zip(photos, assign_splits(members, recipe.split, recipe.seed), strict=True):
        if isinstance(split, Skipped):
            yield split
        else:
            yield replace(photo, record=replace(photo.record, split=split))


def _report_leaks(photos: list[Surveyed], staged: Path, folder: Path) -> None:
    records = [photo.record for photo in photos]
    found = leaks([photo.fingerprint for photo in photos], [record.split for record in records])
    rows = [
        (n, records[i].name, records[i].split) for n, group in enumerate(found, 1) for i in group
    ]
    write_table(staged / "leaks.csv", ("group", "image", "split"), rows)
    if found:
        log.warning(
            "The given splits leak: %d photos have a near copy in another split. See %s.",
            len(rows),
            folder / "leaks.csv",
        )
