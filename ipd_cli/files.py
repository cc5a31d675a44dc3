"""Writing files so that nothing is half-written and nothing earlier is lost."""

import filecmp
import hashlib
import itertools
import json
import logging
import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from ipd_cli.errors import IpdError

_OUTPUT_MARK = ".ipd-output"
_OWN_OUTPUT = (
    {_OUTPUT_MARK},
    {"results.jsonl", "results.csv"},
    {"dataset.json", "skipped.csv"},
    {"config.json", "history.csv", "state.pt"},
    {"metrics.json", "cmc.png"},
    {"experiment.json", "runs"},
)

log = logging.getLogger(__name__)


@contextmanager
def _temporary_beside(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield temporary
    finally:
        temporary.unlink(missing_ok=True)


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


@contextmanager
def filling(folder: Path, finish: Callable[[Path, Path], object] = Path.rename) -> Iterator[Path]:
    """Yield an empty folder, which becomes `folder` once the block has finished filling it."""
    place = folder.resolve()
    if Path.cwd().is_relative_to(place):
        raise IpdError(f"The output needs a folder of its own, not {folder}. Name one with --out.")
    unfinished = place.with_name(f".{place.name}.partial")
    with locked(folder):
        shutil.rmtree(unfinished, ignore_errors=True)  # left by a command that was killed
        unfinished.mkdir()
        try:
            yield unfinished
            if place.is_dir() and not any(place.iterdir()):
                place.rmdir()
            finish(unfinished, place)
        finally:
            shutil.rmtree(unfinished, ignore_errors=True)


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


def _same_content(one: Path, other: Path) -> bool:
    return one.is_file() and filecmp.cmp(one, other, shallow=False)


def new_folder(chosen: Path | None, default: Path) -> Path:
    """A folder for new results: the user's choice if it is empty, or else a numbered default."""
    if chosen is None:
        return next(folder for folder in numbered(default) if not folder.exists())
    if chosen.exists() and (chosen.is_file() or any(chosen.iterdir())):
        raise IpdError(f"{chosen} already holds files. Choose a new or empty folder with --out.")
    return chosen


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other commands from writing the same folder. The lock ends with its process."""
    place = folder.resolve()
    place.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(place.with_name(f".{place.name}.lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout as error:
        raise IpdError(f"Another ipd command is writing {folder}. Let it finish first.") from error
    try:
        yield
    finally:
        lock.release()


def link_or_copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        target.hardlink_to(source.resolve())
    except OSError:  # another drive, or a file system without links
        shutil.copy2(source, target)


def newest(parent: Path, marker: str) -> Path | None:
    """The folder in `parent` whose file named `marker` was written last."""
    markers = [path for path in parent.glob(f"*/{marker}") if not path.parent.name.startswith(".")]
    return max(markers, key=lambda path: path.stat().st_mtime_ns).parent if markers else None


def output_folder(folder: Path) -> Path:
    """Marked so that its photos are not taken for new ones when a folder above it is read."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _OUTPUT_MARK).touch()
    return folder


def files_under(folder: Path) -> Iterator[Path]:
    """Every file, in a fixed order, but for hidden ones and what ipd has written in subfolders."""

    def visible(names: list[str]) -> list[str]:
        return sorted(name for name in names if not name.startswith((".", "__MACOSX")))

    def fail(error: OSError) -> None:
        raise error

    for parent, folders, names in os.walk(folder, onerror=fail):
        if Path(parent) != folder and any(signs <= {*names, *folders} for signs in _OWN_OUTPUT):
            log.info("Leaving out %s, which holds ipd's own output.", parent)
            folders.clear()
            continue
        folders[:] = visible(folders)
        yield from (Path(parent, name) for name in visible(names))


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest_of(*parts: object) -> str:
    """A stable hash of plain values: a cache key or, led by a seed, a place in a shuffle."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()
