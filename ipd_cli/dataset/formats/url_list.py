"""Crawl lists: a URL per line, or a table with a `url` column and, if wanted, labels."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ipd_cli.dataset.formats.people_csv import POSITIONS, labels_from_table
from ipd_cli.dataset.labels import Labels
from ipd_cli.errors import IpdError
from ipd_cli.utils.tables import MissingHeaderError, Row, Table, read_table, read_text


def read_url_list(path: Path) -> Labels:
    match path.suffix.lower():
        case ".jsonl" | ".ndjson":
            table = _as_table(path, dict(_json_lines(path)))
        case ".parquet":
            table = _as_table(path, dict(enumerate(_parquet_rows(path), 1)))
        case _:
            try:
                table = read_table(path, ("url",), POSITIONS)
            except MissingHeaderError:
                table = _as_table(path, dict(_plain_lines(path)))
    labels = labels_from_table(table, "url")
    if not any(url.lower().startswith(("http://", "https://")) for url in labels.photos):
        raise IpdError(f"{path} needs an http(s) URL on each line, or a column named url.")
    return labels


def _plain_lines(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(map(str.strip, read_text(path).splitlines()), 1):
        if line and not line.startswith("#"):
            yield number, {"url": line.partition("\t")[0].strip('"')}


def _json_lines(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip():
            try:
                yield number, {**json.loads(line)}
            except (ValueError, TypeError) as error:
                raise IpdError(f"{path}, line {number}: not a JSON object.") from error


def _parquet_rows(path: Path) -> list[dict[str, Any]]:
    import pandas as pd

    with path.open("rb") as file:
        try:
            table = pd.read_parquet(file, dtype_backend="pyarrow")
        except (ValueError, OSError) as error:
            raise IpdError(f"{path} is not a Parquet file, or is damaged.") from error
    table = table.reset_index() if "url" in table.index.names and "url" not in table else table
    return table.rename(columns=str).to_dict("records")


def _as_table(path: Path, objects: dict[int, dict[str, Any]]) -> Table:
    rows = [
        Row(path, line, {k.strip().lower(): str(v) for k, v in cells.items() if v is not None})
        for line, cells in objects.items()
    ]
    return Table(path, sorted({column for row in rows for column in row.cells}), iter(rows))
