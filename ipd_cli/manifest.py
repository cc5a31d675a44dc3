"""Which pictures did ipd draw? Its output folder may hold originals too, so each one is listed."""

import json
import os
from functools import cache
from pathlib import Path

from ipd_cli.files import OWN

MANIFEST = f"{OWN}pictures"


def add_to_manifest(folder: Path, temporary: Path, path: Path) -> None:
    """Call it before `temporary` is renamed to `path`, so that no kill leaves a picture out."""
    with (folder / MANIFEST).open("a", encoding="ascii") as file:
        file.write("\n" + _entry(path.relative_to(folder), temporary.stat().st_size))


def own_pictures(paths: list[Path]) -> set[Path]:
    """Those that a folder above them lists. A file that has since changed size is the user's."""

    @cache
    def entries(folder: Path) -> set[str]:
        try:
            return set((folder / MANIFEST).read_text("ascii", "replace").splitlines())
        except OSError:
            return set()

    @cache
    def manifests(parent: Path) -> list[tuple[Path, set[str]]]:
        real = Path(os.path.realpath(parent))
        above = (real, *real.parents)
        return [(real.relative_to(folder), entries(folder)) for folder in above if entries(folder)]

    return {
        path
        for path in paths
        for subfolder, listed in manifests(path.parent)
        if path.is_file() and _entry(subfolder / path.name, path.stat().st_size) in listed
    }


def _entry(name: Path, size: int) -> str:
    return json.dumps([name.as_posix(), size])
