"""Writing files and folders so that nothing is half-written and nothing earlier is lost."""

import errno
import filecmp
import itertools
import json
import os
import shutil
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from ipd_cli.errors import IpdError, log

OWN = ".ipd-"  # starts the name of every temporary file, lock and mark
OUTPUT_MARK = f"{OWN}output"
NAME_BYTES = 255  # the longest name on any common file system
_LITTER = (OWN, ".DS_Store", "lost+found")
NAMING = threading.RLock()  # held from finding a free name until it is taken

type Rename = Callable[[Path, Path], Path]  # puts a finished temporary in place, says where


def atomic_write(
    path: Path, content: bytes | Callable[[Path], object], rename: Rename = Path.replace
) -> Path:
    """Write the bytes, or have the function write a file, under a temporary name; then rename it.

    To spare a different file that is already there, pass `keep_earlier` or `keep_both`.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f"{OWN}partial-{uuid.uuid4().hex}{path.suffix}")
    try:
        with errors_naming(path, temporary):
            if isinstance(content, bytes):
                temporary.write_bytes(content)
            else:
                content(temporary)
            return rename(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


def keep_earlier(temporary: Path, path: Path) -> Path:
    """The old file goes to a folder named earlier."""
    if path.is_file() and not same_content(path, temporary):
        log.info("The earlier %s is kept as %s.", path.name, copy_to_earlier(path))
    return temporary.replace(path)


def keep_both(temporary: Path, path: Path) -> Path:
    """The new file gets a numbered name."""
    with NAMING:
        names = numbered_names(path, is_file=True)
        free = next(n for n in names if not os.path.lexists(n) or same_content(n, temporary))
        return free if free.exists() else temporary.replace(free)


def copy_to_earlier(path: Path) -> Path:
    return atomic_write(path.parent / "earlier" / path.name, partial(copy_file, path), keep_both)


def write_json(path: Path, values: object) -> None:
    atomic_write(path, f"{json.dumps(values, indent=2, default=str)}\n".encode())


@contextmanager
def staged_dir(folder: Path, rename: Rename = Path.rename) -> Iterator[Path]:
    """Yield an empty folder, which becomes `folder` once the block has finished filling it."""
    place = folder.resolve()
    if Path.cwd().is_relative_to(place) or os.path.ismount(place):  # neither can be replaced
        raise IpdError(f"The output needs a folder of its own, such as --out {folder / 'new'}.")
    staged = place.with_name(f"{OWN}filling-{place.name}")
    with lock_folder(folder, place.with_name(f"{OWN}lock-{place.name}")):
        shutil.rmtree(staged, ignore_errors=True)  # left by a command that was killed
        staged.mkdir()
        try:
            with errors_naming(folder, staged):
                yield staged
            if place.is_dir() and _is_empty(place):
                for litter in place.iterdir():
                    litter.replace(staged / litter.name)
                place.rmdir()
            rename(staged, place)
        finally:
            shutil.rmtree(staged, ignore_errors=True)


def lock_folder(
    folder: Path, file: Path | None = None, *, wait: bool = False
) -> AbstractContextManager[object]:
    """Keep other commands from writing the same folder. The lock ends with its process."""
    file = file or folder / f"{OWN}lock"
    file.parent.mkdir(parents=True, exist_ok=True)
    with suppress(Timeout):
        return FileLock(file).acquire(blocking=False)
    if not wait:
        raise IpdError(f"Another ipd command is writing {folder}. Let it finish first.")
    log.warning("Waiting for another ipd command to finish with %s.", folder)
    return FileLock(file).acquire()


def require_empty(folder: Path) -> None:
    if folder.exists() and (folder.is_file() or not _is_empty(folder)):
        raise IpdError(f"{folder} already holds files. Choose a new or empty folder with --out.")


def _is_empty(folder: Path) -> bool:
    return all(path.name.startswith(_LITTER) for path in folder.iterdir())


def new_folder(chosen: Path | None, default: Path) -> Path:
    """The user's choice if it is empty, or else a numbered default that no other command gets."""
    if chosen:
        require_empty(chosen)
        return chosen
    default.parent.mkdir(parents=True, exist_ok=True)
    names = numbered_names(default)
    while True:
        with suppress(FileExistsError):
            (folder := next(names)).mkdir()
            return folder


def output_folder(folder: Path) -> Path:
    """Marked so that its photos are not taken for new ones when a folder above it is read."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / OUTPUT_MARK).touch()
    return folder


def newest(parent: Path, marker: str) -> Path | None:
    """The folder in `parent` whose file named `marker` was written last."""
    markers = [path for path in parent.glob(f"*/{marker}") if not path.parent.name.startswith(".")]
    return max(markers, key=lambda path: path.stat().st_mtime_ns).parent if markers else None


def numbered_names(path: Path, *, is_file: bool = False) -> Iterator[Path]:
    """`name`, `name-2`, `name-3` and so on, cut to fit, with a file's extension kept last."""
    stem, suffix = (path.stem, path.suffix) if is_file else (path.name, "")
    for number in itertools.count(1):
        ending = f"-{number}{suffix}" if number > 1 else suffix
        while len(os.fsencode(stem + ending)) > NAME_BYTES:
            stem = stem[:-1]
        yield path.with_name(stem + ending)


def clear_leftovers(folder: Path, idle_seconds: float = 0) -> None:
    """Remove the temporary files of commands that were killed."""
    for path in folder.glob(f"{OWN}partial-*"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime >= idle_seconds:
                path.unlink()


def copy_file(source: Path, target: Path) -> None:
    """Never a link: whoever edits the copy would edit the original too."""
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)


def same_content(one: Path, other: Path) -> bool:
    return one.is_file() and filecmp.cmp(one, other, shallow=False)


@contextmanager
def errors_naming(path: Path, temporary: Path) -> Iterator[None]:
    """An error names `path`, where it would name the temporary one or, on a full disk, none."""
    try:
        yield
    except OSError as error:
        named = error.filename2 or error.filename or temporary
        if error.errno and str(named).startswith(str(temporary)):
            error.filename = str(path)
        raise


def is_disk_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
