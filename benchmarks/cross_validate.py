"""Compares settings by cross-validation on train + val, so that the test split stays unread.

    python -m benchmarks.cross_validate --dataset event-faces 'method="supervised"' 'k=8; alpha=0.9'

Each argument is TOML, with semicolons for line ends. Differences are from the first, paired by
fold and seed. The model of the last epoch is measured, since choosing one would use the fold.
"""

import argparse
import tempfile
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np

from ipd_cli.dataset.features import SampleLoader
from ipd_cli.dataset.store import Dataset, Record, find_dataset, read_dataset
from ipd_cli.evaluation.metrics import mean_average_precision
from ipd_cli.model.network import predict_logits
from ipd_cli.training.config import Settings, make_config
from ipd_cli.training.train import Training
from ipd_cli.utils.device import choose_device

FOLDS = 5

shared_loader = cache(SampleLoader)


def with_fold_held_out(dataset: Dataset, fold: int) -> Dataset:
    def moved(record: Record) -> Record:
        held_out = record.important is not None and int(record.sha256, 16) % FOLDS == fold
        return replace(record, split="val" if held_out else "train")

    return replace(dataset, records=[moved(r) for r in dataset.records if r.split != "test"])


def scores(settings: Settings, datasets: Sequence[Dataset], seeds: int) -> Iterator[list[float]]:
    """The mAP on each dataset, for each fold and seed."""
    for seed, fold in product(range(seeds), range(FOLDS)):
        config = make_config(settings, {"seed": seed})
        loader = shared_loader(config.network, choose_device())
        folded = [with_fold_held_out(dataset, fold) for dataset in datasets]
        training = Training(config, folded, loader=loader)
        with tempfile.TemporaryDirectory() as folder:
            training.run(Path(folder, "run"))
        yield [
            mean_average_precision(
                list(predict_logits(training.learner.average, loader(held_out))),
                [record.targets if record.has_ranking else [] for record in held_out],
            )
            for held_out in (dataset.labelled("val") for dataset in folded)
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description="Cross-validate settings on train + val.")
    parser.add_argument("settings", nargs="+")
    parser.add_argument("--dataset", action="append", required=True)
    parser.add_argument("--labelled-ratio", type=float)
    parser.add_argument("--seeds", type=int, default=2)
    arguments = parser.parse_args()
    datasets = [read_dataset(find_dataset(name)) for name in arguments.dataset]
    first = None
    for text in arguments.settings:
        settings = tomllib.loads(text.replace(";", "\n")) | {
            "labelled_ratio": arguments.labelled_ratio
        }
        runs = np.array(list(scores(settings, datasets, arguments.seeds)))  # (runs, datasets)
        first = runs if first is None else first
        gains, errors = (runs - first).mean(0), (runs - first).std(0, ddof=1) / np.sqrt(len(runs))
        cells = zip(arguments.dataset, runs.mean(0), gains, errors, strict=True)
        print(
            *("{} {:.1f} ({:+.1f} ± {:.1f})".format(*cell) for cell in cells),
            text,
            sep="  ",
            flush=True,
        )


if __name__ == "__main__":
    main()
