"""The paper's figures, at the smallest labelled ratio."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from ipd_cli.charts import chart
from ipd_cli.dataset.overview import TILE, some_of, tile
from ipd_cli.drawing import contact_sheet
from ipd_cli.experiment.grid import Cell, Grid, Result
from ipd_cli.experiment.pseudo_labels import PseudoLabel, pseudo_labels
from ipd_cli.experiment.rows import Row
from ipd_cli.files import supersede
from ipd_cli.model.checkpoint import load_model
from ipd_cli.photos import as_jpeg

COUNTS = ("0", "1", "2", "3", "4 or more")
EXAMPLES = 6


def draw_figures(grid: Grid, results: Mapping[Cell, Result], rows: Sequence[Row]) -> None:
    ratio, folder = min(grid.ratios), grid.folder / "figures"
    title = f"{grid.dataset.about.title}, {ratio:.0%} of the labels"
    by_row = {row.name: [results[Cell(row, ratio, seed)] for seed in grid.seeds] for row in rows}

    cmc = {name: [result.metrics.cmc for result in seeds] for name, seeds in by_row.items()}
    _by_rank(folder / "cmc.png", title, "Photos with an important person by this rank (%)", cmc)
    top = {name: [result.top_scores for result in seeds] for name, seeds in by_row.items()}
    _by_rank(folder / "top-scores.png", title, "Mean importance score", top)

    guesses = {}
    for row in rows:
        cell = Cell(row, ratio, grid.seeds[0])
        training = grid.training(cell)
        if training.photos.unlabelled:
            model = load_model(grid.run_folder(cell), training.processes.device)
            guesses[row.name] = list(pseudo_labels(training, model.network))
    if guesses:
        _count_pseudo_important(folder / "pseudo-important.png", title, guesses)
        _same_photos(folder / "pseudo-labels.jpg", guesses)
        _extremes_of_ew(
            folder / "effectiveness.jpg", guesses.get("ranks") or [*guesses.values()][-1]
        )


def _by_rank(path: Path, title: str, label: str, curves: Mapping[str, list[list[float]]]) -> None:
    """Figures 11 and 9a, as means over seeds."""
    with chart(path, title) as (axes,):
        for name, seeds in curves.items():
            axes.plot(range(1, len(seeds[0]) + 1), np.mean(seeds, axis=0), marker=".", label=name)
        axes.set(xlabel="Rank", ylabel=label)
        axes.locator_params(axis="x", integer=True)
        axes.legend()


def _count_pseudo_important(
    path: Path, title: str, guesses: Mapping[str, list[PseudoLabel]]
) -> None:
    """Figure 9b."""
    width = 0.8 / len(guesses)
    with chart(path, title) as (axes,):
        for index, (name, photos) in enumerate(guesses.items()):
            counts = [min(len(photo.important), len(COUNTS) - 1) for photo in photos]
            places = np.arange(len(COUNTS)) - 0.4 + (index + 0.5) * width
            bars = axes.bar(places, np.bincount(counts, minlength=len(COUNTS)), width, label=name)
            axes.bar_label(bars, fontsize=7)
        axes.set_xticks(range(len(COUNTS)), COUNTS)
        axes.set(xlabel="Pseudo-important people in a photo", ylabel="Unlabelled photos")
        axes.legend()


def _same_photos(path: Path, guesses: Mapping[str, list[PseudoLabel]]) -> None:
    """Figure 12: a row for each method."""
    rows = []
    for name, photos in guesses.items():
        important = {photo.record: photo.important for photo in photos}
        rows.append([(tile(r, important[r]), name) for r in some_of(list(important), EXAMPLES)])
    supersede(path, as_jpeg(contact_sheet(rows, TILE)))


def _extremes_of_ew(path: Path, photos: list[PseudoLabel]) -> None:
    """Figure 6: the photos that count most, above those that count least."""
    ordered = sorted(photos, key=lambda photo: -photo.effectiveness)
    rows = [
        [(tile(photo.record, photo.important), f"EW {photo.effectiveness:.3f}") for photo in row]
        for row in (ordered[:EXAMPLES], ordered[-EXAMPLES:])
    ]
    supersede(path, as_jpeg(contact_sheet(rows, TILE)))
