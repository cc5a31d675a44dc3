"""results.jsonl and results.csv, written as the results stream past."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ipd_cli.annotation.annotator import Result
from ipd_cli.dataset.store import CORNERS
from ipd_cli.files import superseding
from ipd_cli.tables import table_writer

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
        superseding(out / "results.jsonl") as lines_path,
        superseding(out / "results.csv") as table_path,
        lines_path.open("w", encoding="utf-8") as lines,
        table_writer(table_path, COLUMNS) as write_rows,
    ):
        for result in results:
            print(json.dumps(result.as_dict()), file=lines)
            write_rows([row.get(column) for column in COLUMNS] for row in _rows(result, out))
            yield result


def _rows(result: Result, out: Path) -> list[dict[str, object]]:
    """One for each person, or one for the photo if it has none."""
    files = {use: path.relative_to(out).as_posix() for use, path in result.files.items()}
    photo: dict[str, Any] = result.as_dict() | files
    people = enumerate(photo.get("people", ()), 1)
    rows = [photo | p | dict(zip(CORNERS, p["box"], strict=True), rank=rank) for rank, p in people]
    return rows or [photo]
