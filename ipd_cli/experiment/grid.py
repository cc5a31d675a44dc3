"""Training and measuring every row at every ratio and seed. What is finished is never redone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ipd_cli.dataset.features import SampleLoader
from ipd_cli.dataset.store import Dataset
from ipd_cli.errors import IpdError, UsageError, log
from ipd_cli.evaluation.evaluate import evaluate
from ipd_cli.evaluation.metrics import Metrics
from ipd_cli.experiment.rows import Variant
from ipd_cli.media.hashing import sha256_of
from ipd_cli.model.checkpoint import load_model
from ipd_cli.model.config import NetworkConfig
from ipd_cli.model.network import network_of, predict_logits
from ipd_cli.training import artifacts
from ipd_cli.training.config import Settings, TrainConfig, make_config
from ipd_cli.training.distributed import ProcessGroup
from ipd_cli.training.train import Training
from ipd_cli.types import Split
from ipd_cli.utils.fs import require_empty, write_json
from ipd_cli.utils.progress import track
from ipd_cli.utils.schema import parse_versioned, versioned

FORMAT = 1
MARKER = "experiment.json"
TOP = 8


def claim(folder: Path) -> None:
    """Tables and figures are written anew from the runs, so the folder must be an experiment's."""
    if (marker := folder / MARKER).is_file():
        parse_versioned(dict, marker.read_bytes(), FORMAT, marker)
    else:
        require_empty(folder)
        write_json(marker, {"format": FORMAT})


class Cell(NamedTuple):
    row: Variant
    ratio: float
    seed: int


@dataclass(frozen=True)
class CellResult:
    metrics: Metrics
    top_scores: list[float]  # the mean z+ of a photo's first, second, ... person
    split_digest: str


type Results = Mapping[Cell, CellResult]


@dataclass
class Grid:
    dataset: Dataset
    settings: Settings  # shared by all rows
    rows: Sequence[Variant]
    ratios: Sequence[float]
    seeds: Sequence[int]
    split: Split
    folder: Path
    device: str = "auto"
    _loaders: dict[NetworkConfig, SampleLoader] = field(default_factory=dict)

    def config(self, cell: Cell) -> TrainConfig:
        place = {"labelled_ratio": cell.ratio, "seed": cell.seed}
        if fixed := sorted(place.keys() & {*self.settings, *cell.row.settings}):
            raise UsageError(
                f"An experiment varies {fixed[0]} itself. Take it out of the TOML file, and use "
                "--labelled-ratio and --seeds."
            )
        return make_config(self.settings, cell.row.all_settings, place)

    def run_folder(self, cell: Cell) -> Path:
        return self.folder / "runs" / f"{cell.row.name}-{100 * cell.ratio:g}-seed{cell.seed}"

    def training(self, cell: Cell) -> Training:
        """Runs share a loader, so that the photos are pooled once for all of them."""
        config = self.config(cell)
        device = ProcessGroup(self.device).device
        loader = self._loaders.setdefault(config.network, SampleLoader(config.network, device))
        return Training(config, [self.dataset], self.device, loader=loader)

    def fill(self) -> dict[Cell, CellResult]:
        """Seeds change last, so that an interrupted experiment has whole comparisons."""
        if not any(record.has_ranking for record in self.dataset.labelled(self.split)):
            raise IpdError(f"The {self.split} split has no photo with an important person.")
        places = product(self.seeds, self.ratios, self.rows)
        cells = [Cell(row, ratio, seed) for seed, ratio, row in places]
        processes = ProcessGroup(self.device)
        to_do = processes.broadcast([cell for cell in cells if not self._stored(cell)])
        if to_do:
            log.info("%d of %d runs are to do.", len(to_do), len(cells))
        for cell in track(to_do, "Runs"):
            self._train_and_measure(cell)
        processes.barrier()
        return {cell: result for cell in cells if (result := self._stored(cell))}

    def _train_and_measure(self, cell: Cell) -> None:
        training, folder = self.training(cell), self.run_folder(cell)
        training.run(folder)
        if not training.processes.is_main:
            return
        model = load_model(folder)
        evaluation = evaluate(model, self.dataset, self.split, loader=training.loader)
        network = network_of(model, training.processes.device)
        outputs = predict_logits(network, training.loader(evaluation.records))
        ranked = [expit(-np.sort(-logits)) for logits in outputs]  # z+, before any calibration
        ranks = range(min(TOP, max(map(len, ranked))))
        top_scores = [float(np.mean([z[rank] for z in ranked if len(z) > rank])) for rank in ranks]
        result = CellResult(evaluation.metrics, top_scores, self._split_digest())
        write_json(folder / f"{self.split}.json", versioned(result, FORMAT))
        log.info("%s: %s mAP %.1f", folder.name, self.split, result.metrics.mAP)

    def _stored(self, cell: Cell) -> CellResult | None:
        folder = self.run_folder(cell)
        artifacts.check_same(folder, self.training(cell).plan)
        if not (path := folder / f"{self.split}.json").is_file():
            return None
        result = parse_versioned(CellResult, path.read_bytes(), FORMAT, path)
        return result if result.split_digest == self._split_digest() else None

    def _split_digest(self) -> str:
        return sha256_of(*(record.contents() for record in self.dataset.labelled(self.split)))
