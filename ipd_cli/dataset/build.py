"""From a recipe to a dataset: gather photos, scan them, split them, store them."""

import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from ipd_cli.boxes import Boxes, rescale
from ipd_cli.dataset import store
from ipd_cli.dataset.duplicates import connected, find_duplicates
from ipd_cli.dataset.recipes import Recipe
from ipd_cli.dataset.scan import scan
from ipd_cli.dataset.sources import Gathered, gather
from ipd_cli.dataset.splits import assign_splits
from ipd_cli.dataset.store import MARKER, Dataset, DatasetInfo, Record, Skipped, drop_skipped
from ipd_cli.detection import DEFAULT_DETECTOR, PeopleFinder, check_detector
from ipd_cli.errors import IpdError, PhotoError, UsageError, log
from ipd_cli.media.hashing import Stamp, is_near_duplicate
from ipd_cli.media.image import open_photo
from ipd_cli.types import Split
from ipd_cli.utils.fs import copy_file, numbered_names, require_empty, same_content, staged_dir
from ipd_cli.utils.progress import track
from ipd_cli.utils.tables import write_table


def build_dataset(
    name: str, recipe: Recipe, folder: Path, device: str = "auto", allow_private: bool = False
) -> Dataset:
    finder = PeopleFinder(recipe.detector or DEFAULT_DETECTOR[recipe.people], recipe.people, device)
    check_detector(finder.name, recipe.people)
    if not (folder / MARKER).is_file():
        require_empty(folder)
    with staged_dir(folder, replace_dataset) as staged:
        earlier = EarlierBuild(folder, recipe.seed)

        # Gather the sources' photos, and scan each into a record with its people.
        gathered = gather(recipe, staged / "scratch", allow_private)
        labels, skipped = {c.name: c.label for c in gathered.candidates}, gathered.skipped
        scanned = scan(track(gathered.candidates, "Reading photos"), finder, recipe.min_people)
        records = list(drop_skipped(scanned, skipped))
        for record in records:
            if not labels[record.name].needs_detector:
                earlier.check_boxes(record)

        # Split them, keeping the photos of one moment together.
        duplicates = find_duplicates(records)
        given = {r.name: split for r in records if (split := labels[r.name].split)}
        kept = {r.name: split for r in records if (split := earlier.split_of(r))}
        groups = connected(records, duplicates)
        splits = assign_splits(groups, given, kept, recipe.split, recipe.seed)
        skipped += [split for split in splits.values() if isinstance(split, Skipped)]
        records = [replace(r, split=s) for r in records if isinstance(s := splits[r.name], str)]
        if all(record.missed for record in records):
            raise IpdError(f"No photo could be used for {name}. {_commonest(skipped)}".strip())
        has_boxes = any(labels[r.name].boxes is not None and not r.missed for r in records)
        if recipe.labels and skipped and not has_boxes:
            raise IpdError(f"Nothing in {recipe.labels} could be used. {_commonest(skipped)}")

        # Store them.
        info = DatasetInfo(name, recipe.people, finder.name, recipe.seed, bool(recipe.synthetic))
        info = replace(info, edition=gathered.edition, terms=recipe.terms, sources=recipe.sources)
        dataset = Dataset(folder, info, [])
        for record in track(records, "Storing photos"):
            copy_file(record.path, staged / "images" / record.name)
            part = dataset.missed if record.missed else dataset.records
            part.append(replace(record, path=folder / "images" / record.name))
        shutil.rmtree(staged / "scratch", ignore_errors=True)
        store.write_tables(staged, dataset, skipped)
        _report_leaks(connected(records, duplicates), staged, folder)
        if gathered.urls:
            _report_urls(gathered, staged)
    if info.edition == "official" and dataset.counts() != recipe.published:
        counts = ", ".join(f"{count:,} {part}" for part, count in recipe.published.items())
        log.warning("The counts differ from the paper's: %s.", counts.replace("_", " "))
    return dataset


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


class EarlierBuild:
    def __init__(self, folder: Path, seed: int) -> None:
        self.folder = folder
        dataset = store.read_dataset(folder) if (folder / MARKER).is_file() else None
        # Without labels, nothing can have been trained on it.
        if dataset and len(dataset.unlabelled()) == len(dataset.records):
            dataset = None
        if dataset and seed != dataset.info.seed:
            raise UsageError(
                f"{folder} was split with seed {dataset.info.seed}, and its photos never move. "
                "For another split, choose another name or --out."
            )
        records = dataset.records + dataset.missed if dataset else []
        self._by_sha256 = {record.sha256: record for record in records}
        self._by_name = {record.name: record for record in records}

    def split_of(self, record: Record) -> Split | None:
        """A photo with its first label is split like a new one, so that val and test can grow."""
        before = self._before(record)
        if not before or not is_near_duplicate(before.phash, record.phash):
            return None
        newly_labelled = before.important is None and record.important is not None
        return None if newly_labelled else before.split

    def check_boxes(self, record: Record) -> None:
        """A photo that was retouched keeps its given boxes; one trimmed or flipped cannot."""
        before = self._before(record)
        if not before or before.sha256 == record.sha256:
            return
        left_behind = before.size != record.size and _share_a_box(record.boxes, before.boxes)
        followed = _share_a_box(record.boxes, rescale(before.boxes, before.size, record.size))
        if left_behind or (followed and not _aligned(before, record)):
            raise IpdError(
                f"{record.path} has another size or shows something else than in the last build, "
                f"but has the same boxes. Restore it or correct them; if they fit, delete "
                f"{self.folder} and build again."
            )

    def _before(self, record: Record) -> Record | None:
        return self._by_sha256.get(record.sha256) or self._by_name.get(record.name)


def _share_a_box(these: Boxes, those: Boxes) -> bool:
    return bool(np.isclose(these[:, None], those, rtol=0, atol=0.05).all(axis=2).any())


def _aligned(before: Record, record: Record) -> bool:
    try:
        stamp = Stamp.of(before.open().image, before.size, before.sha256)
    except PhotoError:  # the dataset's own copy has gone or changed
        return is_near_duplicate(before.phash, record.phash)
    return stamp.fits(record.sha256, open_photo(record.path))


def replace_dataset(staged: Path, folder: Path) -> Path:
    """An earlier dataset that differs is kept beside the new one."""
    if (folder / MARKER).is_file():
        files = {p: folder / p.relative_to(staged) for p in staged.rglob("*") if p.is_file()}
        if all(same_content(old, new) for new, old in files.items()):
            for new, old in files.items():  # the old may be links to a user's originals
                new.replace(old)
            log.info("Nothing has changed since the last build.")
            return folder
        names = numbered_names(folder.with_name(f"{folder.name}.old"))
        earlier = folder.rename(next(name for name in names if not name.exists()))
        log.info("The earlier version is kept as %s.", earlier.name)
    return staged.rename(folder)
