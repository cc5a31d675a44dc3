"""Putting a finished dataset in place: whole or not at all, and never over an earlier one."""

import filecmp
import logging
from contextlib import AbstractContextManager
from pathlib import Path

from ipd_cli.dataset.store import MARKER
from ipd_cli.files import numbered
from ipd_cli.folders import filling, require_empty

log = logging.getLogger(__name__)


def staging(folder: Path) -> AbstractContextManager[Path]:
    """An empty folder to fill, which takes the place of `folder` if the block succeeds."""
    if not (folder / MARKER).is_file():
        require_empty(folder)
    return filling(folder, _swap)


def _swap(staged: Path, folder: Path) -> None:
    if (folder / MARKER).is_file():
        if _same(staged, folder):
            # The earlier files may be links to a user's originals, which these never are.
            for path in [path for path in staged.rglob("*") if path.is_file()]:
                path.replace(folder / path.relative_to(staged))
            log.info("Nothing has changed since the last build.")
            return
        names = numbered(folder.with_name(f"{folder.name}.old"))
        earlier = folder.rename(next(name for name in names if not name.exists()))
        log.info("The earlier version is kept as %s.", earlier.name)
    staged.rename(folder)


def _same(staged: Path, folder: Path) -> bool:
    pairs = ((path, folder / path.relative_to(staged)) for path in staged.rglob("*"))
    return all(old.is_file() and filecmp.cmp(new, old) for new, old in pairs if new.is_file())
