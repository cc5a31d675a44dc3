"""Finding files: a user's photos, and the newest dataset or run."""

import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path

from ipd_cli.folders import OUTPUT_MARK
from ipd_cli.manifest import own_pictures

_OWN_OUTPUT = (
    {OUTPUT_MARK},
    {"dataset.json", "skipped.csv"},
    {"config.json", "history.csv", "photos.csv"},
    {"people-per-photo.png", "contact-sheet.jpg"},
    {"metrics.json", "cmc.png"},
    {"experiment.json", "runs"},
)
# Thumbnails, snapshots and deleted files of macOS, Windows, Synology, QNAP, NetApp and photo tools.
SYSTEM_FOLDER = re.compile(
    r"__MACOSX|Network Trash Folder|\$RECYCLE\.BIN|RECYCLER|System Volume Information"
    r"|@eaDir|#recycle|#snapshot|@Recycle|@Recently-Snapshot|@__thumb|~snapshot"
    r"|CaptureOne|.*\.lrdata|THMBNL",
    re.I,
)

log = logging.getLogger(__name__)


def files_under(folder: Path) -> Iterator[Path]:
    """Every file, in a fixed order, but for hidden ones and system or ipd subfolders."""

    def visible(names: list[str]) -> list[str]:
        return sorted(n for n in names if not (n.startswith(".") or SYSTEM_FOLDER.fullmatch(n)))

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
        if Path(parent) != folder and is_own_folder({*names, *folders}):
            log.info("Leaving out %s, which holds ipd's own output.", parent)
            folders.clear()
            continue
        folders[:] = [name for name in visible(folders) if is_new(Path(parent, name))]
        yield from (Path(parent, name) for name in visible(names))


def is_own_folder(contents: set[str]) -> bool:
    """Whether a folder with these names in it is a dataset, a run or the like."""
    return any(signs <= contents for signs in _OWN_OUTPUT)


def without_own_pictures(paths: list[Path]) -> list[Path]:
    """Less the marked pictures and crops of `annotate`, unless nothing else can be meant."""
    own = own_pictures(paths)
    if not own or len(own) == len(paths):
        return paths
    log.info("Leaving out the pictures that ipd drew: %d, such as %s.", len(own), min(own))
    return [path for path in paths if path not in own]


def newest(parent: Path, marker: str) -> Path | None:
    """The folder in `parent` whose file named `marker` was written last."""
    markers = [path for path in parent.glob(f"*/{marker}") if not path.parent.name.startswith(".")]
    return max(markers, key=lambda path: path.stat().st_mtime_ns).parent if markers else None
