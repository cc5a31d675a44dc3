"""Writing files so that nothing is half-written and nothing earlier is lost."""

import errno
import filecmp
import itertools
import json
import logging
import os
import shutil
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

OWN = ".ipd-"  # starts the name of every temporary file, lock and mark
NAME_BYTES = 255  # the longest name on any common file system

_CHOOSING_A_NAME = threading.Lock()

log = logging.getLogger(__name__)


@contextmanager
def _temporary_beside(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f"{OWN}partial-{uuid.uuid4().hex}{path.suffix}")
    try:
        with standing_in(temporary, path):
            yield temporary
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def standing_in(temporary: Path, path: Path) -> Iterator[None]:
    """An error names `path`, where it would name the temporary one or, on a full disk, none."""
    try:
        yield
    except OSError as error:
        named = error.filename2 or error.filename or temporary
        if error.errno and str(named).startswith(str(temporary)):
            error.filename = str(path)
        raise


def clear_leftovers(folder: Path, idle_seconds: float = 0) -> None:
    """Remove the temporary files of commands that were killed."""
    for path in folder.glob(f"{OWN}partial-*"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime >= idle_seconds:
                path.unlink()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which becomes `path` once the block has finished writing it."""
    with _temporary_beside(path) as temporary:
        yield temporary
        temporary.replace(path)


def write_file(path: Path, content: bytes) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(content)


def write_json(path: Path, values: object) -> None:
    write_file(path, f"{json.dumps(values, indent=2, default=str)}\n".encode())


def numbered(path: Path, *, is_file: bool = False) -> Iterator[Path]:
    """`name`, `name-2`, `name-3` and so on, cut to fit, with a file's extension kept last."""
    stem, suffix = (path.stem, path.suffix) if is_file else (path.name, "")
    for number in itertools.count(1):
        ending = f"-{number}{suffix}" if number > 1 else suffix
        while len(os.fsencode(stem + ending)) > NAME_BYTES:
            stem = stem[:-1]
        yield path.with_name(stem + ending)


def adding(
    path: Path,
    write: Callable[[Path], object],
    before_rename: Callable[[Path, Path], object] | None = None,
) -> Path:
    """Write to `path`, or to a numbered name if something else is there, and return where."""
    with _temporary_beside(path) as temporary:
        write(temporary)
        with _CHOOSING_A_NAME:
            free = next(
                name
                for name in numbered(path, is_file=True)
                if not os.path.lexists(name) or _same_content(name, temporary)
            )
            if before_rename:
                before_rename(temporary, free)
            return free if free.exists() else temporary.replace(free)


@contextmanager
def superseding(path: Path) -> Iterator[Path]:
    """Like `replacing`, but a different file that was there moves to a folder named earlier."""
    with replacing(path) as temporary:
        yield temporary
        if path.is_file() and not _same_content(path, temporary):
            log.info("The earlier %s is kept as %s.", path.name, copy_to_earlier(path))


def copy_to_earlier(path: Path) -> Path:
    return adding(path.parent / "earlier" / path.name, partial(copy_file, path))


@contextmanager
def growing(path: Path) -> Iterator[Callable[[bytes], None]]:
    """Yield a function that appends a record, whole or not at all, and that no kill can undo.

    The first record supersedes the file that was there. If that held only what is then written
    again, as after an interruption, no copy of it is kept.
    """
    kept, size = None, 0

    def append(record: bytes) -> None:
        nonlocal kept, size
        if not size:
            kept = copy_to_earlier(path) if path.is_file() else None
            write_file(path, record)
        else:
            try:
                with standing_in(path, path), path.open("ab") as file:
                    file.write(record)
            except OSError:
                os.truncate(path, size)
                raise
        size += len(record)

    yield append
    if kept and path.read_bytes().startswith(kept.read_bytes()):
        kept.unlink()
        with suppress(OSError):
            kept.parent.rmdir()
    elif kept:
        log.info("The earlier %s is kept as %s.", path.name, kept)


def supersede(path: Path, content: bytes) -> None:
    with superseding(path) as temporary:
        temporary.write_bytes(content)


def _same_content(one: Path, other: Path) -> bool:
    return one.is_file() and filecmp.cmp(one, other, shallow=False)


def copy_file(source: Path, target: Path) -> None:
    """Never a link: whoever edits the copy would edit the original too."""
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)


def is_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
