"""Folders for results: never one that holds a user's files, and with one writer at a time."""

import logging
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ipd_cli.errors import IpdError
from ipd_cli.files import OWN, numbered, standing_in

OUTPUT_MARK = f"{OWN}output"
_LITTER = (OWN, ".DS_Store", "lost+found")

log = logging.getLogger(__name__)


def require_empty(folder: Path) -> None:
    if folder.exists() and (folder.is_file() or _contents(folder)):
        raise IpdError(f"{folder} already holds files. Choose a new or empty folder with --out.")


def _contents(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if not path.name.startswith(_LITTER)]


def new_folder(chosen: Path | None, default: Path) -> Path:
    """The user's choice if it is empty, or else a numbered default that no other command gets."""
    if chosen:
        require_empty(chosen)
        return chosen
    default.parent.mkdir(parents=True, exist_ok=True)
    names = numbered(default)
    while True:
        with suppress(FileExistsError):
            (folder := next(names)).mkdir()
            return folder


def output_folder(folder: Path) -> Path:
    """Marked so that its photos are not taken for new ones when a folder above it is read."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / OUTPUT_MARK).touch()
    return folder


def locked(folder: Path, lock: Path | None = None) -> AbstractContextManager[object]:
    """Keep other commands from writing the same folder. The lock ends with its process."""
    lock = lock or folder / f"{OWN}lock"
    lock.parent.mkdir(parents=True, exist_ok=True)
    try:
        return FileLock(lock).acquire(blocking=False)
    except Timeout as error:
        raise IpdError(f"Another ipd command is writing {folder}. Let it finish first.") from error


def in_turn(folder: Path) -> AbstractContextManager[object]:
    """Like `locked`, but waits for the other command."""
    try:
        return locked(folder)
    except IpdError:
        log.warning("Waiting for another ipd command to finish with %s.", folder)
        return FileLock(folder / f"{OWN}lock").acquire()


@contextmanager
def filling(folder: Path, finish: Callable[[Path, Path], object] = Path.rename) -> Iterator[Path]:
    """Yield an empty folder, which becomes `folder` once the block has finished filling it."""
    place = folder.resolve()
    if Path.cwd().is_relative_to(place) or os.path.ismount(place):  # neither can be replaced
        raise IpdError(f"The output needs a folder of its own, such as --out {folder / 'new'}.")
    unfinished = place.with_name(f"{OWN}filling-{place.name}")
    with locked(folder, place.with_name(f"{OWN}lock-{place.name}")):
        shutil.rmtree(unfinished, ignore_errors=True)  # left by a command that was killed
        unfinished.mkdir()
        try:
            with standing_in(unfinished, folder):
                yield unfinished
            if place.is_dir() and not _contents(place):
                for litter in place.iterdir():
                    litter.replace(unfinished / litter.name)
                place.rmdir()
            finish(unfinished, place)
        finally:
            shutil.rmtree(unfinished, ignore_errors=True)
