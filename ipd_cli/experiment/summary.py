"""A table of results, as Markdown and CSV."""

import math
import re
from collections.abc import Sequence
from itertools import product, starmap

import pandas as pd

from ipd_cli.experiment.grid import Cell, Grid, Results
from ipd_cli.experiment.rows import BASELINE, PUBLISHED_SET, ROWS, Comparison, Variant
from ipd_cli.utils.fs import atomic_write, keep_earlier
from ipd_cli.utils.tables import as_csv


def write_summary(grid: Grid, results: Results, table: Comparison) -> str:
    """Returns the Markdown."""
    summary = _summarise(grid, results, table.rows)
    rows = summary.astype(object).where(summary.notna(), None).to_numpy().tolist()
    text = _markdown(grid, table.title, summary)
    for suffix, content in ((".csv", as_csv([summary.columns, *rows])), (".md", text.encode())):
        atomic_write(grid.folder / f"{table.filename}{suffix}", content, keep_earlier)
    return text


def _summarise(grid: Grid, results: Results, rows: Sequence[Variant]) -> pd.DataFrame:
    """A gain is over the supervised run of the same seed, which has the same labelled photos."""
    info, runs = grid.dataset.info, []
    comparable = info.edition == "official" and grid.split == "test"
    for cell in starmap(Cell, product(rows, grid.ratios, grid.seeds)):
        ours, baseline = results[cell].metrics, results[cell._replace(row=ROWS[BASELINE])].metrics
        published = cell.row.published_at(info.people, cell.ratio) if comparable else None
        figures = ours.mAP, ours.mAP - baseline.mAP, ours.mAP_first, published or math.nan
        runs.append((cell.row.name, grid.config(cell).preset, cell.ratio, *figures))
    keys = ["row", "preset", "labelled_ratio"]
    frame = pd.DataFrame(runs, columns=[*keys, "mAP", "gain", "mAP_first", "published"])
    return frame.groupby(keys, sort=False, as_index=False).agg(
        seeds=("mAP", "size"),
        mAP=("mAP", "mean"),
        mAP_sd=("mAP", "std"),
        gain=("gain", "mean"),
        gain_sd=("gain", "std"),
        mAP_first=("mAP_first", "mean"),
        published=("published", "first"),
    )


def _markdown(grid: Grid, title: str, summary: pd.DataFrame) -> str:
    official = summary["published"].notna().any()
    headings = ["mAP, {}", "gain", "first only", "published"] if official else ["mAP, {}", "gain"]
    lines = [["Method", *(h.format(f"{100 * r:g} %") for r in grid.ratios for h in headings)]]
    for name, ratios in summary.groupby("row", sort=False):
        lines.append([_plain(name)])
        for one in ratios.itertuples():
            gain = "" if name == BASELINE else _spread(one.gain, one.gain_sd, "+")
            lines[-1] += [_spread(one.mAP, one.mAP_sd), gain]
            if official:
                published = "" if math.isnan(one.published) else f"{one.published:.2f}"
                lines[-1] += [f"{one.mAP_first:.1f}", published]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    body = "\n".join(
        f"| {' | '.join(map(str.ljust, line, widths, strict=True))} |" for line in lines
    )

    info, presets, count = grid.dataset.info, sorted(set(summary["preset"])), len(grid.seeds)
    seeds = f"Mean ± standard deviation over {count} seeds" if count > 1 else "One seed"
    note = (
        f"{_plain(info.title)}, {grid.split} split, preset {' and '.join(presets)}, by share "
        f"of the labels. {seeds}; the gain is paired by seed with supervised."
    )
    if official:
        note += (
            f" Published: Hong, Li and Zheng (2020) on {PUBLISHED_SET[info.people]}, with the "
            'network of the paper preset; compare it with "first only".'
        )
    return f"## {title}\n\n{body}\n\n{note}\n"


def _spread(mean: float, deviation: float, sign: str = "") -> str:
    return f"{mean:{sign}.1f}" + ("" if math.isnan(deviation) else f" ± {deviation:.1f}")


def _plain(text: str) -> str:
    return re.sub(r"[\\|*_`<>\[\]]", r"\\\g<0>", text)
