"""Results go to stdout; progress and messages go to stderr. Users' text is never markup."""

import json
import logging
import re
import shlex
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from rich import box
from rich.console import Console
from rich.markup import escape
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn
from rich.table import Table

from ipd_cli.errors import log
from ipd_cli.utils import progress

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)

QUIET_SECONDS = 30  # between progress lines in a log file


def say(message: str, style: str | None = None) -> None:
    err.print(printable(message), style=style)


def show(result: str) -> None:
    if not out.quiet:
        print(printable(result), flush=True)  # `out.print` would write over a progress bar


def printable(text: str) -> str:
    """File names may hold terminal escapes, or bytes that are not text."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def suggest(*words: object) -> None:
    say(f"Next: {command_line(['ipd', *words])}")


def show_json(value: object) -> None:
    print(json.dumps(value), flush=True)


def show_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """The first column is text, and the others are numbers."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, column in enumerate(columns):
        table.add_column(column, justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*(printable(str(cell)) for cell in row))
    with out.capture() as rendered:
        out.print(table)
    if not out.quiet:
        print(rendered.get(), end="", flush=True)


def plural(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or f'{one}s'}"


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage(), "yellow" if record.levelno >= logging.WARNING else None)


def _bar(items: Iterable[Any], description: str, total: int | None) -> Iterator[Any]:
    columns = "{task.description}", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), "left"
    bar = Progress(
        *columns,
        console=err,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),  # results that go to a pipe must stay there
        speed_estimate_period=600,
        disable=not err.is_terminal,
    )
    with bar:
        task, spoken = bar.add_task(escape(description), total=total), bar.get_time()
        for done, item in enumerate(items, 1):
            yield item
            bar.advance(task)
            if bar.disable and bar.get_time() - spoken > QUIET_SECONDS:
                spoken, seconds = bar.get_time(), bar.tasks[0].time_remaining
                of = f" of {total}" if total else ""
                left = f", {timedelta(seconds=round(seconds))} left" if seconds else ""
                say(f"{description}: {done}{of}{left}")


@contextmanager
def reporting(aloud: bool) -> Iterator[None]:
    """Show the library's messages and progress or, if not `aloud`, nothing until the block ends."""
    handler = _Messages()
    log.setLevel(logging.INFO)
    log.propagate = False
    log.addHandler(handler)
    token = progress.display.set(_bar)
    out.quiet = err.quiet = not aloud
    warnings.filterwarnings("ignore", module="PIL")  # what matters of a photo is reported with it
    try:
        yield
    finally:
        out.quiet = err.quiet = False
        progress.display.reset(token)
        log.removeHandler(handler)
        log.propagate = True


def command_line(words: Iterable[object]) -> str:
    quote = _quote_for_windows if sys.platform == "win32" else shlex.quote
    return " ".join(quote(str(word)) for word in words)


def _quote_for_windows(word: str) -> str:
    if re.fullmatch(r"[\w+:./\\-]+", word):
        return word
    if re.search('[$`%"]', word):  # cmd has no way to quote all of these, but PowerShell has
        return "'" + word.replace("'", "''") + "'"
    return '"' + re.sub(r"(\\+)$", r"\1\1", word) + '"'  # a last backslash would escape the quote
