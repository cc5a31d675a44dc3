"""From a recipe to a dataset: gather photos, survey them, split them, write them."""

import logging
import shutil
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ipd_cli.dataset.earlier import EarlierBuild
from ipd_cli.dataset.gather import Gathered, gather
from ipd_cli.dataset.publish import staging
from ipd_cli.dataset.recipes import Recipe
from ipd_cli.dataset.splits import Member, assign_splits, leaks
from ipd_cli.dataset.store import (
    About,
    Dataset,
    Skipped,
    set_aside,
    write_tables,
)
from ipd_cli.dataset.survey import Surveyed, survey
from ipd_cli.detection import DEFAULT_DETECTOR, checked_name
from ipd_cli.detection.cached import CachedDetector
from ipd_cli.errors import IpdError
from ipd_cli.files import copy_file
from ipd_cli.progress import track
from ipd_cli.tables import write_table

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Built:
    dataset: Dataset
    skipped: list[Skipped]


def build_dataset(
    name: str, recipe: Recipe, folder: Path, device: str = "auto", allow_private: bool = False
) -> Built:
    detector = CachedDetector(
        checked_name(recipe.detector or DEFAULT_DETECTOR[recipe.people], recipe.people),
        recipe.people,
        device,
    )
    with staging(folder) as staged:
        earlier = EarlierBuild(folder, recipe.seed)
        gathered = gather(recipe, staged / "scratch", allow_private)
        skipped = gathered.skipped
        surveyed = survey(track(gathered.candidates, "Reading photos"), detector, recipe.min_people)
        photos = list(set_aside(surveyed, skipped))
        for photo in photos:
            if not photo.label.needs_detector:
                earlier.check_boxes(photo.record)
        photos = list(set_aside(_split(photos, recipe, earlier), skipped))
        usable = [photo for photo in photos if not photo.missed]
        if not usable:
            raise IpdError(f"No photo could be used for {name}. {_commonest(skipped)}".strip())
        if recipe.labels and skipped and all(photo.label.boxes is None for photo in usable):
            raise IpdError(f"Nothing in {recipe.labels} could be used. {_commonest(skipped)}")

        for photo in track(photos, "Storing photos"):
            copy_file(photo.record.path, staged / "images" / photo.record.name)
        shutil.rmtree(staged / "scratch", ignore_errors=True)
        _report_leaks(photos, staged, folder)
        if gathered.urls:
            _report_urls(gathered, staged)
        about = About(
            name=name,
            people=recipe.people,
            detector=detector.name,
            seed=recipe.seed,
            synthetic=bool(recipe.synthetic),
            edition=gathered.edition,
            terms=recipe.terms,
            sources=recipe.sources,
        )
        dataset = Dataset(folder, about, [], [])
        for photo in photos:
            stored = replace(photo.record, path=folder / "images" / photo.record.name)
            (dataset.missed if photo.missed else dataset.records).append(stored)
        write_tables(staged, dataset, skipped)
    if about.edition == "official" and dataset.counts() != recipe.published:
        counts = ", ".join(f"{count:,} {part}" for part, count in recipe.published.items())
        log.warning("The counts differ from the paper's: %s.", counts.replace("_", " "))
    return Built(dataset, skipped)


def _commonest(skipped: list[Skipped]) -> str:
    reasons = Counter(item.reason for item in skipped)
    worst = max(skipped, key=lambda item: reasons[item.reason], default=None)
    return f"For example, {worst.item}: {worst.reason}." if worst else ""


def _split(
    photos: list[Surveyed], recipe: Recipe, earlier: EarlierBuild
) -> Iterator[Surveyed | Skipped]:
    members = [
        Member(
            name=photo.record.name,
            digest=photo.record.digest,
            fingerprint=photo.fingerprint,
            labelled=photo.record.important is not None,
            given=photo.label.split,
            earlier=earlier.split_of(photo.record),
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


def _report_urls(gathered: Gathered, staged: Path) -> None:
    names = {candidate.source: candidate.name for candidate in gathered.candidates}
    reasons = {skipped.item: skipped.reason for skipped in gathered.skipped}
    rows = ((url, reasons.get(names.get(url, url), "ok"), names.get(url)) for url in gathered.urls)
    write_table(staged / "urls.csv", ("url", "status", "image"), rows)
