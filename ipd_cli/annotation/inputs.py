"""From the paths that a user names to the photos and videos meant."""

import glob
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ipd_cli.errors import IpdError, UsageError
from ipd_cli.listing import files_under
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
    named = [path for argument in arguments for path in _expand(argument, _absolute(out))]
    found: dict[Path, Path] = {}
    others = set()
    output = _absolute(out)
    for path in named:
        if not path.is_dir():
            found.setdefault(_absolute(path), path)
            continue
        if _absolute(path) == output:
            raise UsageError(f"{path} cannot be both input and output. Choose another --out.")
        holds_output = output.is_relative_to(_absolute(path))
        for file in files_under(path):
            if holds_output and _absolute(file).is_relative_to(output):
                continue
            if is_photo(file) or is_video(file):
                found.setdefault(_absolute(file), file)
            else:
                others.add(_absolute(file))
    if not found:
        raise IpdError(f"There are no photos or videos in {', '.join(map(str, arguments))}.")

    folders = [_absolute(path if path.is_dir() else path.parent) for path in named]
    shared = os.path.commonprefix([folder.parts for folder in folders])  # noqa: RUF071 (of parts)
    # Windows paths on several drives share nothing, and their names start with the drive's letter.
    names = ("/".join(place.parts[len(shared) :]).replace(":\\", "") for place in found)
    inputs = list(map(Input, found.values(), names))
    return Shoot(Path(*shared), inputs, others)


def _expand(argument: Path, out: Path) -> Iterator[Path]:
    """Some shells leave patterns to the program. One that matches nothing is a missing file."""
    matches = [] if argument.exists() else sorted(glob.glob(str(argument), recursive=True))  # noqa: PTH207
    wanted = [p for p in map(Path, matches) if is_photo(p) or is_video(p) or p.is_dir()]
    fresh = [path for path in wanted if not _absolute(path).is_relative_to(out)]
    yield from fresh or wanted or [argument]


def _absolute(path: Path) -> Path:
    """Without `..`, but with links as they are, so that the output mirrors what the user sees."""
    return Path(os.path.abspath(path))  # noqa: PTH100
