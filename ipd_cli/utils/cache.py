"""A size-capped store on disk for results that are slow to compute and safe to lose."""

import os
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import platformdirs

from ipd_cli.errors import UsageError, log
from ipd_cli.utils.fs import atomic_write

DEFAULT_GIGABYTES = 20
SUBFOLDERS = 256  # named by the first two hex digits of a key


def cache_folder() -> Path:
    return Path(os.environ.get("IPD_CACHE_DIR") or platformdirs.user_cache_dir("ipd"))


class Cache:
    """A file per key. A damaged entry is a miss, and several processes may share the folder."""

    def __init__(self, name: str) -> None:
        self.folder = cache_folder() / name
        try:
            self.capacity = float(os.environ.get("IPD_CACHE_GB") or DEFAULT_GIGABYTES) * 1e9
        except ValueError as error:
            raise UsageError("IPD_CACHE_GB must be a number of gigabytes, such as 20.") from error
        self._used: int | None = None  # measured at the first write
        self._writable = True

    def get(self, key: str) -> bytes | None:
        try:
            content = zlib.decompress(self.path(key).read_bytes())
        except OSError, zlib.error:
            return None
        with suppress(OSError):
            os.utime(self.path(key))  # eviction takes the least recently used first
        return content

    def put(self, key: str, content: bytes) -> None:
        if not self._writable:
            return
        try:
            atomic_write(self.path(key), zlib.compress(content, level=0))  # for its checksum
        except OSError as error:
            log.warning("Going on without the cache in %s: %s.", self.folder, error.strerror)
            self._writable = False
            return
        if self._used is None:
            # Keys spread evenly, so one subfolder shows whether all of them need counting.
            guess = SUBFOLDERS * sum(size for _, size, _ in self._entries(key[:2]))
            self._used = guess if guess < self.capacity / 4 else self._evict()
        else:
            self._used += len(content)
        if self._used > self.capacity:
            self._used = self._evict()

    def path(self, key: str) -> Path:
        return self.folder / key[:2] / key

    def _evict(self) -> int:
        """Get under the cap, with room to spare so that scans are rare; return the bytes kept."""
        entries = sorted(self._entries("*"))
        used = sum(size for _, size, _ in entries)
        for _, size, path in entries:
            if used <= 0.9 * self.capacity:
                break
            path.unlink(missing_ok=True)
            used -= size
        return used

    def _entries(self, subfolders: str) -> Iterator[tuple[int, int, Path]]:
        for path in self.folder.glob(f"{subfolders}/*"):
            with suppress(FileNotFoundError):  # another process may be evicting too
                status = path.stat()
                yield status.st_mtime_ns, status.st_size, path
