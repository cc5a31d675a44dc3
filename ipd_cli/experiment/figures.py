"""mAP by share of the labels, and the paper's figures at the smallest share."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import batched, product
from pathlib import Path

import numpy as np
import torch

from ipd_cli.dataset.stats import TILE, some_of, tile
from ipd_cli.dataset.store import Record
from ipd_cli.experiment.grid import Cell, Grid, Results
from ipd_cli.experiment.rows import Variant
from ipd_cli.media.image import as_jpeg
from ipd_cli.model.batch import Batch
from ipd_cli.model.checkpoint import load_model
from ipd_cli.model.network import Point, network_of
from ipd_cli.render.draw import contact_sheet
from ipd_cli.render.plots import chart
from ipd_cli.training.objective import effectiveness_weight, pseudo_important
from ipd_cli.training.scorers import scorer_for
from ipd_cli.training.train import Training
from ipd_cli.utils.fs import atomic_write, keep_earlier
from ipd_cli.utils.progress import track

COUNTS = ("0", "1", "2", "3", "4 or more")
EXAMPLES = 6


@dataclass(frozen=True)
class Example:
    """What a method makes of one unlabelled photo."""

    record: Record
    important: list[int]
    effectiveness: float


def draw_figures(grid: Grid, results: Results, rows: Sequence[Variant]) -> None:
    ratio, folder = min(grid.ratios), grid.folder / "figures"
    title = f"{grid.dataset.info.title}, {ratio:.0%} of the labels"
    by_row = {row.name: [results[Cell(row, ratio, seed)] for seed in grid.seeds] for row in rows}

    _by_ratio(folder / "labelled-ratio.png", grid, results, rows)
    cmc = {name: [result.metrics.cmc for result in seeds] for name, seeds in by_row.items()}
    _by_rank(folder / "cmc.png", title, "Photos with an important person by this rank (%)", cmc)
    top = {name: [result.top_scores for result in seeds] for name, seeds in by_row.items()}
    _by_rank(folder / "top-scores.png", title, "Mean importance score", top)

    by_method = {}
    for row in rows:
        cell = Cell(row, ratio, grid.seeds[0])
        training = grid.training(cell)
        if training.photos.unlabelled:
            network = network_of(load_model(grid.run_folder(cell)), training.processes.device)
            by_method[row.name] = list(pseudo_labels(training, network))
    if by_method:
        _count_pseudo_important(folder / "pseudo-important.png", title, by_method)
        _same_photos(folder / "pseudo-labels.jpg", by_method)
        ours = by_method.get("ranks") or [*by_method.values()][-1]
        _extremes_of_ew(folder / "effectiveness.jpg", ours)


def _by_ratio(path: Path, grid: Grid, results: Results, rows: Sequence[Variant]) -> None:
    """The mean over seeds, in a band from the worst seed to the best."""
    shares = [100 * ratio for ratio in grid.ratios]
    with chart(path, grid.dataset.info.title) as (axes,):
        for row in rows:
            cells = product([row], grid.ratios, grid.seeds)
            mAP = np.reshape(
                [results[Cell(*cell)].metrics.mAP for cell in cells], (len(shares), -1)
            )
            (line,) = axes.plot(shares, mAP.mean(axis=1), marker="o", label=row.name)
            band = mAP.min(axis=1), mAP.max(axis=1)
            axes.fill_between(shares, *band, color=line.get_color(), alpha=0.12, linewidth=0)
        axes.set(xlabel="Share of the labels (%)", ylabel=f"mAP, {grid.split} split", xscale="log")
        axes.set_xticks(shares, [f"{share:g}" for share in shares])
        axes.minorticks_off()
        axes.legend()


def _by_rank(path: Path, title: str, label: str, curves: Mapping[str, list[list[float]]]) -> None:
    """Figures 11 and 9a, as means over seeds."""
    with chart(path, title) as (axes,):
        for name, seeds in curves.items():
            axes.plot(range(1, len(seeds[0]) + 1), np.mean(seeds, axis=0), marker=".", label=name)
        axes.set(xlabel="Rank", ylabel=label)
        axes.locator_params(axis="x", integer=True)
        axes.legend()


def _count_pseudo_important(path: Path, title: str, by_method: Mapping[str, list[Example]]) -> None:
    """Figure 9b."""
    width = 0.8 / len(by_method)
    with chart(path, title) as (axes,):
        for index, (name, photos) in enumerate(by_method.items()):
            counts = [min(len(photo.important), len(COUNTS) - 1) for photo in photos]
            places = np.arange(len(COUNTS)) - 0.4 + (index + 0.5) * width
            bars = axes.bar(places, np.bincount(counts, minlength=len(COUNTS)), width, label=name)
            axes.bar_label(bars, fontsize=7)
        axes.set_xticks(range(len(COUNTS)), COUNTS)
        axes.set(xlabel="Pseudo-important people in a photo", ylabel="Unlabelled photos")
        axes.legend()


def _same_photos(path: Path, by_method: Mapping[str, list[Example]]) -> None:
    """Figure 12: a row for each method."""
    rows = []
    for name, photos in by_method.items():
        important = {photo.record: photo.important for photo in photos}
        rows.append([(tile(r, important[r]), name) for r in some_of(list(important), EXAMPLES)])
    atomic_write(path, as_jpeg(contact_sheet(rows, TILE)), keep_earlier)


def _extremes_of_ew(path: Path, photos: list[Example]) -> None:
    """Figure 6: the photos that count most, above those that count least."""
    ordered = sorted(photos, key=lambda photo: -photo.effectiveness)
    ends = ordered[:EXAMPLES], ordered[-EXAMPLES:]
    rows = [[(tile(p.record, p.important), f"EW {p.effectiveness:.3f}") for p in e] for e in ends]
    atomic_write(path, as_jpeg(contact_sheet(rows, TILE)), keep_earlier)


@torch.no_grad()
def pseudo_labels(training: Training, network: Point) -> Iterator[Example]:
    """Each method's own scorer and rule, on all the people of every unlabelled photo."""
    config, steps = training.config, training.steps
    torch.manual_seed(config.seed)
    records = track(training.photos.unlabelled, "Pseudo-labelling")
    photos = zip(records, steps.unlabelled, strict=True)
    for number, some in enumerate(batched(photos, config.unlabelled_batch)):
        labelled, leads = steps[number].sampled(config.k)
        seeds = labelled.to(network.device), leads.to(network.device)
        batch = Batch.of([sample for _, sample in some]).to(network.device)
        scores = scorer_for(config, network, network, *seeds)(batch)
        if config.method == "ranks" and config.ranks:
            important = pseudo_important(scores, batch.mask, config.alpha)
        else:
            important = (scores > 0.5) & batch.mask
        weights = effectiveness_weight(scores, batch.mask).tolist()
        for (record, _), flags, weight in zip(some, important, weights, strict=True):
            yield Example(record, flags.nonzero()[:, 0].tolist(), weight)
