"""Finding files: a user's photos, and the newest dataset or run."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path

from ipd_cli.folders import OUTPUT_MARK

_OWN_OUTPUT = (
    {OUTPUT_MARK},
    {"results.jsonl", "results.csv"},
    {"dataset.json", "skipped.csv"},
    {"config.json", "history.csv", "photos.csv"},
    {"metrics.json", "cmc.png"},
    {"experiment.json", "runs"},
)

log = logging.getLogger(__name__)


def files_under(folder: Path) -> Iterator[Path]:
    """Every file, in a fixed order, but for hidden ones and what ipd has written in subfolders."""

    def visible(names: list[str]) -> list[str]:
        return sorted(name for name in names if not name.startswith((".", "__MACOSX")))

    def unreadable(error: OSError) -> None:
        if Path(error.filename) == folder:
            raise error
        log.warning("Leaving out %s: %s.", error.filename, error.strerror)

    root, entered = folder.resolve(), set()

    def is_new(path: Path) -> bool:
        """Links are followed, but not round in a circle or to what is listed anyway."""
        place = path.resolve()
        is_shortcut = path.is_symlink() and (
            place.is_relative_to(root) or root.is_relative_to(place)
        )
        if is_shortcut or place in entered:
            return False
        entered.add(place)
        return True

    for parent, folders, names in os.walk(folder, onerror=unreadable, followlinks=True):
        if Path(parent) != folder and any(signs <= {*names, *folders} for signs in _OWN_OUTPUT):
            log.info("Leaving out %s, which holds ipd's own output.", parent)
            folders.clear()
            continue
        folders[:] = [name for name in visible(folders) if is_new(Path(parent, name))]
        yield from (Path(parent, name) for name in visible(names))


def newest(parent: Path, marker: str) -> Path | None:
    """The folder in `parent` whose file named `marker` was written last."""
    markers = [path for path in parent.glob(f"*/{marker}") if not path.parent.name.startswith(".")]
    return max(markers, key=lambda path: path.stat().st_mtime_ns).parent if markers else None
