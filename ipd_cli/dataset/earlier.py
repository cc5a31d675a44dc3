"""What the last build of a dataset means for the next one."""

from pathlib import Path

from ipd_cli.choices import Split
from ipd_cli.dataset.stamp import same_picture
from ipd_cli.dataset.store import MARKER, Record, read_dataset
from ipd_cli.errors import IpdError, UsageError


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
        records = dataset.records if dataset else []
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
        """A photo that was retouched keeps its boxes; one that was resized or flipped cannot."""
        before = self._before(record)
        if not before or before.digest == record.digest:
            return
        moved = before.size != record.size or not same_picture(before.look, record.look)
        if moved and (record.boxes[:, None] == before.boxes).all(axis=2).any():
            raise IpdError(
                f"{record.path} has another size or shows something else than in the last build, "
                f"but has the same boxes. Restore it or correct them; if they fit, delete "
                f"{self.folder} and build again."
            )

    def _before(self, record: Record) -> Record | None:
        return self._by_digest.get(record.digest) or self._by_name.get(record.name)
