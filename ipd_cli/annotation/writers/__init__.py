"""The outputs of `annotate`, a module for each. All follow `pipeline.Writer`."""

import json
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from ipd_cli import __version__
from ipd_cli.errors import PhotoError
from ipd_cli.media.discovery import Input, add_to_manifest, manifest_entry, read_manifest
from ipd_cli.media.hashing import sha256_of
from ipd_cli.utils.cache import Cache
from ipd_cli.utils.fs import (
    NAMING,
    atomic_write,
    clear_leftovers,
    is_disk_full,
    numbered_names,
    same_content,
)
from ipd_cli.utils.parallel import Lazy

ABANDONED_AFTER = 86400  # seconds; a younger temporary file may be another command's


class PictureFolder:
    """Adds pictures, videos and sidecars to --out. It loses nothing, and makes nothing twice.

    A new file takes the place of the one that ipd made from the same input, which moves to
    earlier/. Any other file stays, and the new one gets a numbered name.
    """

    def __init__(self, out: Path) -> None:
        self.out, self._written, self._cleared = out, Cache("pictures"), set[Path]()
        self.replaced: set[Path] = set()
        self._manifest = Lazy(partial(read_manifest, out))
        self._clear_once(out)

    def add(self, source: Input, name: Path, key: str, write: Callable[[Path], object]) -> Path:
        """`key` stands for all that decides the content. Returns where that is."""
        target, origin = self.out / name, sha256_of(os.path.realpath(source.path))[:16]
        key = sha256_of(__version__, key, os.path.realpath(target))
        try:
            if stored := self._written.get(key):
                filename, version = json.loads(stored)
                if _version(target.with_name(filename)) == version:
                    return target.with_name(filename)
            self._clear_once(target.parent)
            written = atomic_write(target, write, partial(self._put_in_place, origin))
        except OSError as error:
            if is_disk_full(error):  # which ends the run, where a bad name fails only one input
                raise
            reason = f"could not write {target}: {str(error.strerror).lower()}"
            raise PhotoError(name, reason) from error
        self._written.put(key, json.dumps([written.name, _version(written)]).encode())
        return written

    def _put_in_place(self, origin: str, file: Path, wanted: Path) -> Path:
        with NAMING:
            for path in numbered_names(wanted, is_file=True):
                if same_content(path, file):
                    self._list(path, file, origin)
                    return path
                if path.is_file() and self._entry(path, path, origin) in self._manifest.get():
                    earlier = self.out / "earlier" / path.relative_to(self.out)
                    earlier.parent.mkdir(parents=True, exist_ok=True)
                    self._put_in_place("", path, earlier)
                    path.unlink(missing_ok=True)  # if earlier/ had it already
                    self.replaced.add(path)
                if not os.path.lexists(path):
                    break
            self._list(path, file, origin)  # first, so that no kill leaves a picture unlisted
            return file.replace(path)

    def _list(self, path: Path, content: Path, origin: str) -> None:
        entries = [self._entry(path, content)]
        if origin:
            entries.append(self._entry(path, content, origin))
        add_to_manifest(self.out, *entries)

    def _entry(self, path: Path, content: Path, *origin: str) -> str:
        return manifest_entry(path.relative_to(self.out), content.stat().st_size, *origin)

    def _clear_once(self, folder: Path) -> None:
        if folder not in self._cleared:
            self._cleared.add(folder)
            clear_leftovers(folder, ABANDONED_AFTER)


def output_name(source: Input, *suffixes: str) -> str:
    """Another format's extension stays in the name, so that a.jpg and a.png do not collide."""
    return source.name if source.path.suffix.lower() in suffixes else source.name + suffixes[0]


def _version(path: Path) -> list[int] | None:
    return [path.stat().st_size, path.stat().st_mtime_ns] if path.is_file() else None
