"""What the last build of a dataset means for the next one."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from ipd_cli.boxes import Boxes, rescale
from ipd_cli.choices import Split
from ipd_cli.dataset.alignment import detail_hash, has_detail, is_aligned
from ipd_cli.dataset.stamp import same_picture
from ipd_cli.dataset.store import MARKER, Record, read_dataset
from ipd_cli.errors import IpdError, PhotoError, UsageError
from ipd_cli.photos import open_photo


class EarlierBuild:
    def __init__(self, folder: Path, seed: int) -> None:
        self.folder = folder
        dataset = read_dataset(folder) if (folder / MARKER).is_file() else None
        # Without labels, nothing can have been trained on it.
        if dataset and len(dataset.unlabelled()) == len(dataset.records):
            dataset = None
        if dataset and seed != dataset.about.seed:
            raise UsageError(
                f"{folder} was split with seed {dataset.about.seed}, and its photos never move. "
                "For another split, choose another name or --out."
            )
        records = dataset.records + dataset.missed if dataset else []
        self._by_digest = {record.digest: record for record in records}
        self._by_name = {record.name: record for record in records}

    def split_of(self, record: Record) -> Split | None:
        """A photo with its first label is split like a new one, so that val and test can grow."""
        before = self._before(record)
        if not before or not same_picture(before.look, record.look):
            return None
        newly_labelled = before.important is None and record.important is not None
        return None if newly_labelled else before.split

    def check_boxes(self, record: Record) -> None:
        """A photo that was retouched keeps its given boxes; one trimmed or flipped cannot."""
        before = self._before(record)
        if not before or before.digest == record.digest:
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
        return self._by_digest.get(record.digest) or self._by_name.get(record.name)


def _share_a_box(these: Boxes, those: Boxes) -> bool:
    return bool(np.isclose(these[:, None], those, rtol=0, atol=0.05).all(axis=2).any())


def _aligned(before: Record, record: Record) -> bool:
    image = open_photo(record.path).image
    with suppress(PhotoError):  # the dataset's own copy has gone or changed
        if has_detail(image):
            return is_aligned(detail_hash(before.open().image), image)
    return same_picture(before.look, record.look)
