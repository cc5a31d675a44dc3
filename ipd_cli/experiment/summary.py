"""A table of results, as Markdown and CSV."""

import re
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, fields

from ipd_cli.experiment.grid import Cell, Grid, Result
from ipd_cli.experiment.rows import BASELINE, PUBLISHED_SET, ROWS, Row, Table
from ipd_cli.files import supersede, superseding
from ipd_cli.tables import write_table


@dataclass(frozen=True)
class Entry:
    row: str
    preset: str
    labelled_ratio: float
    seeds: int
    mAP: float
    mAP_sd: float | None
    gain: float  # over the supervised run of the same seed, which has the same labelled photos
    gain_sd: float | None
    mAP_first: float
    published: float | None


def entry(grid: Grid, results: Mapping[Cell, Result], row: Row, ratio: float) -> Entry:
    ours = [results[Cell(row, ratio, seed)].metrics for seed in grid.seeds]
    baseline = [results[Cell(ROWS[BASELINE], ratio, seed)].metrics for seed in grid.seeds]
    about = grid.dataset.about
    comparable = about.edition == "official" and grid.split == "test"
    return Entry(
        row.name,
        grid.config(Cell(row, ratio, 0)).preset,
        ratio,
        len(grid.seeds),
        *_mean_and_spread([metrics.mAP for metrics in ours]),
        *_mean_and_spread([a.mAP - b.mAP for a, b in zip(ours, baseline, strict=True)]),
        statistics.mean(metrics.mAP_first for metrics in ours),
        row.published_at(about.people, ratio) if comparable else None,
    )


def _mean_and_spread(values: Sequence[float]) -> tuple[float, float | None]:
    return statistics.mean(values), statistics.stdev(values) if len(values) > 1 else None


def write_summary(grid: Grid, results: Mapping[Cell, Result], table: Table) -> str:
    """Returns the Markdown."""
    entries = [[entry(grid, results, row, ratio) for ratio in grid.ratios] for row in table.rows]
    columns = [column.name for column in fields(Entry)]
    rows = (astuple(one) for row in entries for one in row)
    with superseding(grid.folder / f"{table.filename}.csv") as temporary:
        write_table(temporary, columns, rows)
    text = _markdown(grid, table, entries)
    supersede(grid.folder / f"{table.filename}.md", text.encode())
    return text


def _markdown(grid: Grid, table: Table, entries: list[list[Entry]]) -> str:
    official = any(one.published for row in entries for one in row)
    headings = ["mAP, {}", "gain", *["first only", "published"] * official]
    lines = [["Method", *(h.format(f"{100 * r:g} %") for r in grid.ratios for h in headings)]]
    for row in entries:
        lines.append([_plain(row[0].row)])
        for one in row:
            gain = "" if one.row == BASELINE else _spread(one.gain, one.gain_sd, "+")
            beside = [f"{one.mAP_first:.1f}", f"{one.published:.2f}" if one.published else ""]
            lines[-1] += [_spread(one.mAP, one.mAP_sd), gain, *beside * official]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    body = "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)

    about, presets = grid.dataset.about, sorted({row[0].preset for row in entries})
    count = len(grid.seeds)
    seeds = f"Mean ± standard deviation over {count} seeds" if count > 1 else "One seed"
    note = (
        f"{_plain(about.title)}, {grid.split} split, preset {' and '.join(presets)}, by share "
        f"of the labels. {seeds}; "
        "the gain is paired by seed with supervised."
    )
    if official:
        note += (
            f" Published: Hong, Li and Zheng (2020) on {PUBLISHED_SET[about.people]}, with the "
            'network of the paper preset; compare it with "first only".'
        )
    return f"## {table.title}\n\n{body}\n\n{note}\n"


def _spread(mean: float, deviation: float | None, sign: str = "") -> str:
    return f"{mean:{sign}.1f}" + ("" if deviation is None else f" ± {deviation:.1f}")


def _plain(text: str) -> str:
    return re.sub(r"[\\|*_`<>\[\]]", r"\\\g<0>", text)
