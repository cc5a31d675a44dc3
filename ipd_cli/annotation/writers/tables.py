"""results.jsonl and results.csv, written as the results stream past."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ipd_cli.annotation.pipeline import Result
from ipd_cli.boxes import CORNERS
from ipd_cli.errors import log
from ipd_cli.render.crop import Shape
from ipd_cli.utils.fs import atomic_write, copy_to_earlier, errors_naming
from ipd_cli.utils.tables import as_csv

PERSON_COLUMNS = "rank", "score", "important", *CORNERS
COLUMNS = "image", "time", "has_subject", "confidence", *PERSON_COLUMNS, "error", "picture", "crop"
FOCUS = "focus_x", "focus_y"


@dataclass(frozen=True)
class TableWriter:
    out: Path
    shapes: Sequence[Shape]

    def __call__(self, results: Iterable[Result]) -> Iterator[Result]:
        columns = [*COLUMNS, "track", *FOCUS, "split_pair"]
        for shape in self.shapes:
            columns += [f"crop_{shape.folder}", *_corner_columns(shape)]
        with (
            _appending(self.out / "results.jsonl") as add_line,
            _appending(self.out / "results.csv") as add_rows,
        ):
            header = as_csv([columns])
            for result in results:
                add_line(f"{json.dumps(result.as_dict())}\n".encode())
                add_rows(header + as_csv(map(row.get, columns) for row in self._rows(result)))
                header = b""
                yield result

    def _rows(self, result: Result) -> list[dict[str, object]]:
        """One for each person, or one for the photo if it has none."""
        files = {use: path.relative_to(self.out).as_posix() for use, path in result.files.items()}
        photo: dict[str, Any] = (
            result.as_dict() | files | {"split_pair": " ".join(result.split_pair)}
        )
        photo.update(zip(FOCUS, photo.get("focus", ()), strict=False))
        for shape in self.shapes:
            photo.update(
                zip(_corner_columns(shape), result.crops.get(shape.text, ()), strict=False)
            )
            photo.setdefault("crop", files.get(f"crop_{shape.folder}"))
        people = enumerate(photo.get("people", ()), 1)
        rows = [
            photo | p | dict(zip(CORNERS, p["box"], strict=True), rank=rank) for rank, p in people
        ]
        return rows or [photo]


def _corner_columns(shape: Shape) -> list[str]:
    return [f"crop_{shape.folder}_{corner}" for corner in CORNERS]


@contextmanager
def _appending(path: Path) -> Iterator[Callable[[bytes], None]]:
    """Yield a function that appends a record, whole or not at all, and that no kill can undo.

    The first record moves the old file to earlier/. If that held only what is then written again,
    as after an interruption, no copy of it is kept.
    """
    kept, size = None, 0

    def append(record: bytes) -> None:
        nonlocal kept, size
        if not size:
            kept = copy_to_earlier(path) if path.is_file() else None
            atomic_write(path, record)
        else:
            try:
                with errors_naming(path, path), path.open("ab") as file:
                    file.write(record)
            except OSError:
                os.truncate(path, size)
                raise
        size += len(record)

    yield append
    if kept and path.read_bytes().startswith(kept.read_bytes()):
        kept.unlink()
        with suppress(OSError):
            kept.parent.rmdir()
    elif kept:
        log.info("The earlier %s is kept as %s.", path.name, kept)
