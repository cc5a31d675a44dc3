"""results.jsonl and results.csv, written as the results stream past."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ipd_cli.annotation.annotator import Result
from ipd_cli.dataset.store import CORNERS
from ipd_cli.files import growing
from ipd_cli.tables import as_csv

COLUMNS = (
    "image",
    "time",
    "has_subject",
    "confidence",
    "rank",
    "score",
    "important",
    *CORNERS,
    "error",
    "picture",
    "crop",
)


def recorded(results: Iterable[Result], out: Path) -> Iterator[Result]:
    with (
        growing(out / "results.jsonl") as add_line,
        growing(out / "results.csv") as add_rows,
    ):
        header = as_csv([COLUMNS])
        for result in results:
            add_line(f"{json.dumps(result.as_dict())}\n".encode())
            add_rows(header + as_csv(map(row.get, COLUMNS) for row in _rows(result, out)))
            header = b""
            yield result


def _rows(result: Result, out: Path) -> list[dict[str, object]]:
    """One for each person, or one for the photo if it has none."""
    files = {use: path.relative_to(out).as_posix() for use, path in result.files.items()}
    photo: dict[str, Any] = result.as_dict() | files
    people = enumerate(photo.get("people", ()), 1)
    rows = [photo | p | dict(zip(CORNERS, p["box"], strict=True), rank=rank) for rank, p in people]
    return rows or [photo]
