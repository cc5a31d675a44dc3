"""The outputs of `annotate`, a module for each. All follow `pipeline.Writer`."""

import json
import os
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from ipd_cli.errors import PhotoError
from ipd_cli.media.discovery import Input, add_to_manifest
from ipd_cli.media.hashing import sha256_of
from ipd_cli.utils.cache import Cache
from ipd_cli.utils.fs import atomic_write, clear_leftovers, is_disk_full, keep_both

ABANDONED_AFTER = 86400  # seconds; a younger temporary file may be another command's


class PictureFolder:
    """Adds pictures and videos to --out. It overwrites nothing, and makes nothing twice."""

    def __init__(self, out: Path) -> None:
        self.out, self._written = out, Cache("pictures")
        self._clear_once = cache(partial(clear_leftovers, idle_seconds=ABANDONED_AFTER))
        self._clear_once(out)

    def add(self, name: Path, key: str, write: Callable[[Path], object]) -> Path:
        """`key` stands for all that decides the content. Returns where that is."""
        target = self.out / name
        key = sha256_of(key, os.path.realpath(target))
        try:
            if stored := self._written.get(key):
                filename, version = json.loads(stored)
                if _version(target.with_name(filename)) == version:
                    return target.with_name(filename)
            self._clear_once(target.parent)
            rename = partial(keep_both, before_rename=partial(add_to_manifest, self.out))
            written = atomic_write(target, write, rename)
        except OSError as error:
            if is_disk_full(error):  # which ends the run, where a bad name fails only one input
                raise
            reason = f"could not write {target}: {str(error.strerror).lower()}"
            raise PhotoError(name, reason) from error
        self._written.put(key, json.dumps([written.name, _version(written)]).encode())
        return written


def output_name(source: Input, *suffixes: str) -> str:
    """Another format's extension stays in the name, so that a.jpg and a.png do not collide."""
    return source.name if source.path.suffix.lower() in suffixes else source.name + suffixes[0]


def _version(path: Path) -> list[int] | None:
    return [path.stat().st_size, path.stat().st_mtime_ns] if path.is_file() else None
