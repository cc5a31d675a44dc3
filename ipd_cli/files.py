"""Writing files so that nothing is half-written and nothing earlier is lost."""

import filecmp
import itertools
import json
import logging
import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

OWN = ".ipd-"  # starts the name of every temporary file, lock and mark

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
    """`name`, `name-2`, `name-3` and so on, with a file's extension kept last."""
    stem, suffix = (path.stem, path.suffix) if is_file else (path.name, "")
    yield path
    yield from (path.with_name(f"{stem}-{number}{suffix}") for number in itertools.count(2))


def adding(path: Path, write: Callable[[Path], object]) -> Path:
    """Write to `path`, or to a numbered name if something else is there, and return where."""
    with _temporary_beside(path) as temporary:
        write(temporary)
        free = next(
            name
            for name in numbered(path, is_file=True)
            if not os.path.lexists(name) or _same_content(name, temporary)
        )
        return free if free.exists() else temporary.replace(free)


def write_new(path: Path, content: bytes) -> Path:
    return adding(path, lambda temporary: temporary.write_bytes(content))


@contextmanager
def superseding(path: Path) -> Iterator[Path]:
    """Like `replacing`, but a different file that was there moves to a folder named earlier."""
    with replacing(path) as temporary:
        yield temporary
        if path.is_file() and not _same_content(path, temporary):
            kept = adding(path.parent / "earlier" / path.name, partial(link_or_copy, path))
            log.info("The earlier %s is kept as %s.", path.name, kept)


def supersede(path: Path, content: bytes) -> None:
    with superseding(path) as temporary:
        temporary.write_bytes(content)


def _same_content(one: Path, other: Path) -> bool:
    return one.is_file() and filecmp.cmp(one, other, shallow=False)


def link_or_copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        target.hardlink_to(source.resolve())
    except OSError:  # another drive, or a file system without links
        shutil.copy2(source, target)
