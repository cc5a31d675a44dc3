"""CSV as spreadsheets save it, and as spreadsheets can safely open it."""

import csv
import io
import itertools
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ipd_cli.errors import IpdError
from ipd_cli.utils.fs import atomic_write

type Rows = Iterable[Iterable[object]]
type Lines = Iterator[tuple[int, list[str]]]  # the number of each, and its cells

MAX_TEXT_BYTES = 10**9
HEADER_WITHIN = 20  # lines; a title or notes may stand above the header

# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_THOUSANDS = re.compile(r"-?[1-9]\d?([.,])\d{3}")  # no photo is 100,000 pixels long
_DECIMAL = re.compile(r"-?\d+([.,])\d+")
# Spreadsheets write TRUE and FALSE in their own language.
_YES = {"1", "1.0", "1,0", "true", "yes", "y", "x", "wahr", "vrai", "verdadero", "vero", "waar"}
_NO = {"0", "0.0", "0,0", "false", "no", "n", "falsch", "faux", "falso", "onwaar"}


class MissingHeaderError(IpdError):
    pass


class CellError(IpdError):
    """One cell cannot be read; the other rows may be fine."""


@dataclass(frozen=True, slots=True)
class Row:
    path: Path
    line: int
    cells: dict[str, str]
    decimal_marks: str = "."  # those that its file is known to use

    @property
    def place(self) -> str:
        return f"{self.path}, line {self.line}"

    def text(self, column: str) -> str:
        cell = self.cells.get(column, "").strip()
        return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell

    def word(self, column: str) -> str:
        """A keyword, however it was typed."""
        return unicodedata.normalize("NFKC", self.text(column)).lower().rstrip(".")

    def number(self, column: str) -> float:
        cell = self.text(column)
        if (grouped := _THOUSANDS.fullmatch(cell)) and grouped[1] not in self.decimal_marks:
            raise self.error(column, "could be thousands or a decimal; write a whole number")
        try:
            value = float(cell.replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.error(column, "is not a number")
        return value

    def flag(self, column: str) -> bool | None:
        flag = as_flag(self.word(column))
        if flag is None and self.word(column):
            raise self.error(column, "should be 1, 0 or empty")
        return flag

    def error(self, column: str, problem: str) -> CellError:
        return CellError(f"{self.place}: {column} {self.text(column)!r} {problem}")


@dataclass(frozen=True)
class Table:
    path: Path
    columns: list[str]
    rows: Iterator[Row]


def as_flag(word: str) -> bool | None:
    """None if it means neither yes nor no."""
    word = word.strip().lower()
    return word in _YES if word in _YES or word in _NO else None


def read_text(path: Path) -> str:
    """By its byte-order mark, or else as UTF-8, or else as Windows-1252."""
    from bs4.dammit import UnicodeDammit

    if path.stat().st_size > MAX_TEXT_BYTES:
        raise IpdError(f"{path} is over the limit of 1 GB for text. Is it the right file?")
    content = path.read_bytes() or b"\n"  # the library complains of an empty file
    return UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""


def read_lines(path: Path) -> list[str]:
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


def read_table(path: Path, required: Sequence[str], numeric: Sequence[str] = ()) -> Table:
    """The rows under the first line that names all `required` columns, in any case and order."""
    text = read_text(path)
    for delimiter in ",;\t|":
        lines = _numbered_lines(path, text, delimiter)
        for _, cells in itertools.islice(lines, HEADER_WITHIN):
            columns = [cell.strip().lower() for cell in cells]
            if set(required) <= set(columns):
                rows = _rows(path, lines, columns, delimiter)
                if delimiter != ",":
                    usual = "," if delimiter == ";" else "."
                    rows = _with_decimal_marks(list(rows), numeric, usual)
                return Table(path, columns, rows)
    raise MissingHeaderError(f"{path} needs a header row with the columns {', '.join(required)}.")


def _with_decimal_marks(rows: list[Row], numeric: Sequence[str], usual: str) -> Iterator[Row]:
    """A mark is decimal if some number has it where it cannot be grouping thousands."""
    cells = (row.text(column) for row in rows for column in numeric)
    plain = (cell for cell in cells if not _THOUSANDS.fullmatch(cell))
    marks = "".join({found[1] for found in map(_DECIMAL.fullmatch, plain) if found}) or usual
    return (replace(row, decimal_marks=marks) for row in rows)


def _numbered_lines(path: Path, text: str, delimiter: str) -> Lines:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        yield from ((reader.line_num, cells) for cells in reader if "".join(cells).strip())
    except csv.Error as error:
        raise IpdError(f"{path}, line {reader.line_num}: {error}. Is a quote left open?") from error


def _rows(path: Path, lines: Lines, columns: list[str], delimiter: str) -> Iterator[Row]:
    if twice := [name for name in columns if name and columns.count(name) > 1]:
        raise IpdError(f"{path} has two columns named {twice[0]}. Remove or rename one.")
    for line, cells in lines:
        if "".join(cells[len(columns) :]).strip():
            raise IpdError(
                f"{path}, line {line}: more cells than columns. "
                f"Put quotes around values that contain {delimiter!r}."
            )
        if [cell.strip().lower() for cell in cells] != columns:  # joined files repeat the header
            yield Row(path, line, dict(zip(columns, cells, strict=False)))


def _cell(value: object) -> object:
    """Flags as 1 and 0, whole numbers without a point, and text that no spreadsheet will run."""
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value
    if isinstance(value, bool | float) and float(value).is_integer():
        return int(value)
    return value


def as_csv(rows: Rows) -> bytes:
    text = io.StringIO(newline="")
    csv.writer(text, lineterminator="\n").writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode(errors="backslashreplace")


def write_table(path: Path, columns: Sequence[str], rows: Rows) -> None:
    atomic_write(path, as_csv([columns]) + as_csv(rows))
