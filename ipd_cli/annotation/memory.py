"""What earlier runs found and wrote, so that the same work is never done twice."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

from pydantic import TypeAdapter

from ipd_cli.cache import Cache
from ipd_cli.digests import digest_of
from ipd_cli.prediction import Prediction

Timeline: TypeAlias = list[tuple[float, Prediction]]  # a photo is one moment at time 0

_TIMELINE = TypeAdapter(Timeline)


class Memory:
    """A key stands for one file's content, the model, and every option that changes the answer."""

    def __init__(self) -> None:
        self._cache = Cache("results")

    def recall(self, key: str) -> Timeline | None:
        stored = self._cache.get(key)
        return _TIMELINE.validate_json(stored) if stored else None

    def remember(self, key: str, timeline: Timeline) -> None:
        self._cache.put(key, _TIMELINE.dump_json(timeline))

    def output(self, key: str, target: Path, write: Callable[[Path], Path]) -> Path:
        """The file that `write(target)` makes, which it is called for unless that still stands."""
        key = digest_of(key, os.path.realpath(target))
        if stored := self._cache.get(key):
            name, stamp = json.loads(stored)
            if _stamp(target.with_name(name)) == stamp:
                return target.with_name(name)
        written = write(target)
        self._cache.put(key, json.dumps([written.name, _stamp(written)]).encode())
        return written


def _stamp(path: Path) -> list[int] | None:
    return [path.stat().st_size, path.stat().st_mtime_ns] if path.is_file() else None
