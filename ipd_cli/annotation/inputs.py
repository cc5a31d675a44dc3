"""From the paths that a user names to the photos and videos meant."""

import glob
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from pathlib import Path

from ipd_cli.errors import IpdError, UsageError
from ipd_cli.listing import SYSTEM_FOLDER, files_under, is_own_folder, without_own_pictures
from ipd_cli.photos import is_photo
from ipd_cli.videos import is_video


@dataclass(frozen=True, slots=True)
class Input:
    path: Path  # as the user would write it
    name: str  # under the root, which the output mirrors


@dataclass(frozen=True)
class Shoot:
    root: Path  # the deepest folder that holds everything named
    inputs: list[Input]
    others: set[Path]  # files that are neither photos nor videos


def find_inputs(arguments: Sequence[Path], out: Path) -> Shoot:
    """A file named outright is tried whatever its extension; in folders, extensions decide."""
    named = _outside_system_folders([path for argument in arguments for path in _expand(argument)])
    found: dict[Path, Path] = {}
    others = set()
    for path in named:
        if not _is_folder(path):
            found.setdefault(_absolute(path), path)
            continue
        if len(named) == 1 and _absolute(path) == _absolute(out):
            raise UsageError(f"{path} cannot be both input and output. Choose another --out.")
        for file in files_under(path):
            if is_photo(file) or is_video(file):
                found.setdefault(_absolute(file), file)
            else:
                others.add(_absolute(file))
    if not found:
        raise IpdError(f"There are no photos or videos in {', '.join(map(str, arguments))}.")

    paths = without_own_pictures(list(found.values()))
    # Pictures that are left out must not change the names of the rest.
    left_out = set(found.values()) - set(paths)
    root = _common_folder([path for path in named if path not in left_out])
    # Windows paths on several drives share nothing, and their names start with the drive's letter.
    names = ("/".join(_absolute(p).parts[len(root.parts) :]).replace(":\\", "") for p in paths)
    return Shoot(root, list(map(Input, paths, names)), others)


def _expand(argument: Path) -> list[Path]:
    """Some shells leave patterns to the program. One that matches nothing is a missing file."""
    if os.path.lexists(argument):
        return [argument]
    fixed = Path(*takewhile(lambda part: not glob.has_magic(part), argument.parts))

    @cache
    def is_in_own_folder(path: Path) -> bool:
        if path in (fixed, path.parent):
            return False
        contents = {child.name for child in path.iterdir()} if _is_folder(path) else set()
        return is_own_folder(contents) or is_in_own_folder(path.parent)

    matches = map(Path, sorted(glob.glob(str(argument), recursive=True)))  # noqa: PTH207
    wanted = [path for path in matches if is_photo(path) or is_video(path) or _is_folder(path)]
    return [path for path in wanted if not is_in_own_folder(path)] or wanted or [argument]


def _outside_system_folders(paths: list[Path]) -> list[Path]:
    """A pattern matches thumbnails and recycle bins too, whether or not a shell has expanded it."""
    depth = len(_common_folder(paths).parts)
    kept = [p for p in paths if not any(map(SYSTEM_FOLDER.fullmatch, _absolute(p).parts[depth:]))]
    return kept or paths


def _common_folder(paths: list[Path]) -> Path:
    folders = [_absolute(path if _is_folder(path) else path.parent) for path in paths]
    return Path(*os.path.commonprefix([folder.parts for folder in folders]))  # noqa: RUF071


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 (pathlib's raises if the name is too long)


def _absolute(path: Path) -> Path:
    """Without `..`, but with links as they are, so that the output mirrors what the user sees."""
    return Path(os.path.abspath(path))  # noqa: PTH100
