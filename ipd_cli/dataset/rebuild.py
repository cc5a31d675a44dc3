"""What the last build of a dataset means for the next one."""

import logging
from pathlib import Path

import numpy as np

from ipd_cli.boxes import Boxes, rescale
from ipd_cli.dataset.store import MARKER, Record, read_dataset
from ipd_cli.errors import IpdError, PhotoError, UsageError
from ipd_cli.media.hashing import is_near_duplicate
from ipd_cli.media.image import open_photo
from ipd_cli.media.stamp import Stamp
from ipd_cli.types import Split
from ipd_cli.utils.fs import numbered_names, same_content

log = logging.getLogger(__name__)


class EarlierBuild:
    def __init__(self, folder: Path, seed: int) -> None:
        self.folder = folder
        dataset = read_dataset(folder) if (folder / MARKER).is_file() else None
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
