"""Putting a finished dataset in place: whole or not at all, and never over an earlier one."""

import filecmp
import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ipd_cli.dataset.store import MARKER
from ipd_cli.errors import IpdError
from ipd_cli.files import locked, new_folder

log = logging.getLogger(__name__)


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """Yield an empty folder beside `folder`, which takes its place if the block succeeds."""
    place = folder.resolve()
    if Path.cwd().is_relative_to(place):
        raise IpdError(f"A dataset needs a folder of its own, not {folder}. Name one with --out.")
    if not (folder / MARKER).is_file():
        new_folder(folder, folder)
    staged = place.with_name(f".{place.name}.partial")
    with locked(folder):
        shutil.rmtree(staged, ignore_errors=True)  # left by a build that was killed
        staged.mkdir()
        try:
            yield staged
            _swap(staged, place)
        finally:
            shutil.rmtree(staged, ignore_errors=True)


def _swap(staged: Path, folder: Path) -> None:
    if (folder / MARKER).is_file():
        if _same(staged, folder):
            (folder / MARKER).touch()  # it is the newest dataset again
            log.info("Nothing has changed since the last build.")
            return
        earlier = folder.rename(new_folder(None, folder.with_name(f"{folder.name}.old")))
        log.info("The earlier version is kept as %s.", earlier.name)
    elif folder.exists():
        folder.rmdir()
    staged.rename(folder)


def _same(staged: Path, folder: Path) -> bool:
    pairs = ((path, folder / path.relative_to(staged)) for path in staged.rglob("*"))
    return all(old.is_file() and filecmp.cmp(new, old) for new, old in pairs if new.is_file())
