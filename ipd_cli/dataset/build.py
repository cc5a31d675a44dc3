"""From a recipe to a dataset: gather photos, scan them, split them, store them."""

import logging
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

from ipd_cli.dataset.duplicates import connected, find_duplicates
from ipd_cli.dataset.rebuild import EarlierBuild, replace_dataset
from ipd_cli.dataset.recipes import Recipe
from ipd_cli.dataset.scan import scan
from ipd_cli.dataset.sources import Gathered, gather
from ipd_cli.dataset.splits import assign_splits
from ipd_cli.dataset.store import (
    MARKER,
    Dataset,
    DatasetInfo,
    Record,
    Skipped,
    drop_skipped,
    write_tables,
)
from ipd_cli.detection import DEFAULT_DETECTOR, PeopleFinder, check_detector
from ipd_cli.errors import IpdError
from ipd_cli.types import Split
from ipd_cli.utils.fs import copy_file, require_empty, staged_dir
from ipd_cli.utils.progress import track
from ipd_cli.utils.tables import write_table

log = logging.getLogger(__name__)


def build_dataset(
    name: str, recipe: Recipe, folder: Path, device: str = "auto", allow_private: bool = False
) -> Dataset:
    finder = PeopleFinder(recipe.detector or DEFAULT_DETECTOR[recipe.people], recipe.people, device)
    check_detector(finder.name, recipe.people)
    if not (folder / MARKER).is_file():
        require_empty(folder)
    with staged_dir(folder, replace_dataset) as staged:
        earlier = EarlierBuild(folder, recipe.seed)
        gathered = gather(recipe, staged / "scratch", allow_private)
        labels = {candidate.name: candidate.label for candidate in gathered.candidates}
        skipped = gathered.skipped

        scanned = scan(track(gathered.candidates, "Reading photos"), finder, recipe.min_people)
        records = list(drop_skipped(scanned, skipped))
        for record in records:
            if not labels[record.name].needs_detector:
                earlier.check_boxes(record)

        duplicates = find_duplicates(records)
        given = {r.name: split for r in records if (split := labels[r.name].split)}
        kept = {r.name: split for r in records if (split := earlier.split_of(r))}
        splits = assign_splits(
            connected(records, duplicates), given, kept, recipe.split, recipe.seed
        )
        records = list(drop_skipped((_in_split(r, splits[r.name]) for r in records), skipped))

        usable = [record for record in records if not record.missed]
        if not usable:
            raise IpdError(f"No photo could be used for {name}. {_commonest(skipped)}".strip())
        if recipe.labels and skipped and all(labels[r.name].boxes is None for r in usable):
            raise IpdError(f"Nothing in {recipe.labels} could be used. {_commonest(skipped)}")

        for record in track(records, "Storing photos"):
            copy_file(record.path, staged / "images" / record.name)
        shutil.rmtree(staged / "scratch", ignore_errors=True)
        info = DatasetInfo(
            name=name,
            people=recipe.people,
            detector=finder.name,
            seed=recipe.seed,
            synthetic=bool(recipe.synthetic),
            edition=gathered.edition,
            terms=recipe.terms,
            sources=recipe.sources,
        )
        dataset = Dataset(folder, info, [], [])
        for record in records:
            part = dataset.missed if record.missed else dataset.records
            part.append(replace(record, path=folder / "images" / record.name))
        write_tables(staged, dataset, skipped)
        _report_leaks(connected(records, duplicates), staged, folder)
        if gathered.urls:
            _report_urls(gathered, staged)
    if info.edition == "official" and dataset.counts() != recipe.published:
        counts = ", ".join(f"{count:,} {part}" for part, count in recipe.published.items())
        log.warning("The counts differ from the paper's: %s.", counts.replace("_", " "))
    return dataset


def _in_split(record: Record, split: Split | Skipped) -> Record | Skipped:
    return split if isinstance(split, Skipped) else replace(record, split=split)


def _commonest(skipped: list[Skipped]) -> str:
    reasons = Counter(item.reason for item in skipped)
    worst = max(skipped, key=lambda item: reasons[item.reason], default=None)
    return f"For example, {worst.item}: {worst.reason}." if worst else ""


def _report_leaks(groups: list[list[Record]], staged: Path, folder: Path) -> None:
    """Only splits that were given can part the photos of one moment."""
    leaks = [group for group in groups if len({record.split for record in group}) > 1]
    rows = [(n, record.name, record.split) for n, group in enumerate(leaks, 1) for record in group]
    write_table(staged / "leaks.csv", ("group", "image", "split"), rows)
    if leaks:
        message = "The given splits leak: %d photos have a near copy in another split. See %s."
        log.warning(message, len(rows), folder / "leaks.csv")


def _report_urls(gathered: Gathered, staged: Path) -> None:
    names = {candidate.source: candidate.name for candidate in gathered.candidates}
    reasons = {skipped.item: skipped.reason for skipped in gathered.skipped}
    rows = ((url, reasons.get(names.get(url, url), "ok"), names.get(url)) for url in gathered.urls)
    write_table(staged / "urls.csv", ("url", "status", "image"), rows)
