"""From the paths that a user names to the photos and videos meant, and none that ipd made."""

import glob
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cache
from itertools import takewhile
from pathlib import Path, PurePath

from ipd_cli.errors import IpdError, UsageError, log
from ipd_cli.utils.fs import OUTPUT_MARK, OWN

PHOTO_SUFFIXES = re.compile(r"\.(jpe?g|jpe|jfif|mpo|png|webp|tiff?|avif|hei[cf]|hif|bmp|gif)")
RAW_SUFFIXES = re.compile(r"\.(cr[23]|nef|nrw|arw|dng|orf|raf|rw2|pef|srw)")
VIDEO_SUFFIXES = re.compile(r"\.(mp4|m4v|mov|avi|mkv|webm|mpe?g|m2?ts|wmv|flv|3gp)")
FROM_CAMERAS = ".jpg", ".jpeg", ".heic", ".heif", ".hif"
MANIFEST = f"{OWN}pictures"  # lists the pictures in an output folder, which may hold originals too
_OWN_OUTPUT = (  # a folder with one of these sets of names is a dataset, a run or the like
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


@dataclass(frozen=True, slots=True)
class Input:
    path: Path  # as the user would write it
    name: str  # under the root, which the output mirrors
    has_raw: bool = False  # beside it, of the same photo


@dataclass(frozen=True)
class Shoot:
    root: Path  # the deepest folder that holds everything named
    inputs: list[Input]
    others: set[Path]  # files that are neither photos nor videos


def is_photo(path: PurePath) -> bool:
    return bool(PHOTO_SUFFIXES.fullmatch(path.suffix.lower())) or is_raw(path)


def is_raw(path: PurePath) -> bool:
    return bool(RAW_SUFFIXES.fullmatch(path.suffix.lower()))


def without_paired_raws(paths: list[Path]) -> list[Path]:
    """A RAW file and the JPEG or HEIC that the camera saved with it are one photo."""
    developed = {path.with_suffix("") for path in paths if path.suffix.lower() in FROM_CAMERAS}
    return [path for path in paths if not (is_raw(path) and path.with_suffix("") in developed)]


def is_video(path: PurePath) -> bool:
    return bool(VIDEO_SUFFIXES.fullmatch(path.suffix.lower()))


def find_inputs(arguments: Sequence[Path], out: Path) -> Shoot:
    """A file named outright is tried whatever its extension; in folders, extensions decide."""
    named = _outside_system_folders([path for argument in arguments for path in _expand(argument)])
    found: dict[Path, Path] = {}
    others = set()
    for path in named:
        if not os.path.isdir(path):
            found.setdefault(_absolute(path), path)
            continue
        if len(named) == 1 and _absolute(path) == _absolute(out):
            raise UsageError(f"{path} cannot be both input and output. Choose another --out.")
        for file in files_under(path):
            if is_photo(file) or is_video(file):
                found.setdefault(_absolute(file), file)
            elif file.suffix.lower() != ".xmp":  # a sidecar is part of its photo
                others.add(_absolute(file))
    in_out = any(_absolute(argument).is_relative_to(_absolute(out)) for argument in arguments)
    has_pattern = not all(map(os.path.lexists, arguments))
    paths = without_own_pictures(list(found.values()), even_all=in_out or has_pattern)
    if not paths or (glob.has_magic(str(paths[0])) and not any(map(os.path.lexists, paths))):
        raise IpdError(f"There are no photos or videos in {', '.join(map(str, arguments))}.")

    # Pictures that are left out must not change the names of the rest.
    left_out = set(found.values()) - set(paths)
    kept = [path for path in named if path not in left_out]
    root = _common_folder(list(filter(os.path.lexists, kept)) or kept)  # nor may a missing file
    raws, paths = (
        {path.with_suffix("") for path in paths if is_raw(path)},
        without_paired_raws(paths),
    )
    has_raw = (
        path.suffix.lower() in FROM_CAMERAS and path.with_suffix("") in raws for path in paths
    )
    # Windows paths on several drives share nothing, and their names start with the drive's letter.
    parts = (_absolute(path).parts[len(root.parts) :] or [path.name] for path in paths)
    names = ("/".join(below).replace(":\\", "") for below in parts)
    return Shoot(root, list(map(Input, paths, names, has_raw, strict=True)), others)


def _expand(argument: Path) -> list[Path]:
    """Some shells leave patterns to the program. One that matches nothing is a missing file."""
    if os.path.lexists(argument):
        return [argument]
    fixed = Path(*takewhile(lambda part: not glob.has_magic(part), argument.parts))
    if "**" in argument.parts and os.path.isdir(fixed):  # glob would follow links in circles
        matches = [path for path in files_under(fixed) if _starts_like(path.parts, argument.parts)]
    else:
        matches = list(map(Path, sorted(glob.glob(str(argument)))))  # noqa: PTH207
    return [p for p in matches if is_photo(p) or is_video(p) or os.path.isdir(p)] or [argument]


def _starts_like(parts: Sequence[str], pattern: Sequence[str]) -> bool:
    if not pattern or not parts:
        return not pattern
    if pattern[0] == "**":
        return _starts_like(parts, pattern[1:]) or _starts_like(parts[1:], pattern)
    return fnmatch(parts[0], pattern[0]) and _starts_like(parts[1:], pattern[1:])


def _outside_system_folders(paths: list[Path]) -> list[Path]:
    """A pattern matches thumbnails and recycle bins too, whether or not a shell has expanded it."""
    depth = len(_common_folder(paths).parts)
    kept = [p for p in paths if not any(map(SYSTEM_FOLDER.fullmatch, _absolute(p).parts[depth:]))]
    if kept and len(kept) < len(paths):
        log.info(
            "Leaving out %d in system folders, such as %s.",
            len(paths) - len(kept),
            min({*paths} - {*kept}),
        )
    return kept or paths


def _common_folder(paths: list[Path]) -> Path:
    folders = [_absolute(path if os.path.isdir(path) else path.parent) for path in paths]
    levels = zip(*(folder.parts for folder in folders), strict=False)
    shared = takewhile(lambda names: len(set(names)) == 1, levels)
    return Path(*(names[0] for names in shared))


def _absolute(path: Path) -> Path:
    """Without `..`, but with links as they are, so that the output mirrors what the user sees."""
    return Path(os.path.abspath(path))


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
        overlaps_root = place.is_relative_to(root) or root.is_relative_to(place)
        if place in entered or (path.is_symlink() and overlaps_root):
            return False
        entered.add(place)
        return True

    for parent, folders, names in os.walk(folder, onerror=unreadable, followlinks=True):
        contents = {*names, *folders}
        if Path(parent) != folder and any(signs <= contents for signs in _OWN_OUTPUT):
            log.info("Leaving out %s, which holds ipd's own output.", parent)
            folders.clear()
            continue
        folders[:] = [name for name in visible(folders) if is_new(Path(parent, name))]
        yield from (Path(parent, name) for name in visible(names))


def add_to_manifest(folder: Path, *entries: str) -> None:
    with (folder / MANIFEST).open("a", encoding="ascii") as file:
        file.write("".join(f"\n{entry}" for entry in entries))


def read_manifest(folder: Path) -> set[str]:
    with suppress(OSError):
        return set((folder / MANIFEST).read_text("ascii", "replace").splitlines())
    return set()


def without_own_pictures(paths: list[Path], even_all: bool = False) -> list[Path]:
    """Less those that a manifest above them lists at their size, unless nothing else is left."""

    entries = cache(read_manifest)

    @cache
    def manifests(parent: Path) -> list[tuple[Path, set[str]]]:
        real = Path(os.path.realpath(parent))
        return [(real.relative_to(f), entries(f)) for f in (real, *real.parents) if entries(f)]

    own = set()
    for path in paths:
        for subfolder, listed in manifests(path.parent):
            if (
                path.is_file()
                and manifest_entry(subfolder / path.name, path.stat().st_size) in listed
            ):
                own.add(path)
    if not own or (len(own) == len(paths) and not even_all):
        return paths
    log.info("Leaving out the pictures that ipd drew: %d, such as %s.", len(own), min(own))
    return [path for path in paths if path not in own]


def manifest_entry(name: Path, size: int, *more: str) -> str:
    return json.dumps([name.as_posix(), size, *more])
