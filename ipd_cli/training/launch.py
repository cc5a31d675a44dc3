"""From what a user asked for to a run: a new one, a fine-tuning, or one to resume."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import torch

from ipd_cli.dataset.store import read_datasets
from ipd_cli.errors import IpdError, UsageError
from ipd_cli.folders import new_folder
from ipd_cli.listing import newest
from ipd_cli.model.checkpoint import RUNS, load_model
from ipd_cli.training import run
from ipd_cli.training.config import PRESETS, Settings, make_config
from ipd_cli.training.train import Training

# At the full rate, a few dozen photos undo what the model knew. It needs no time to settle.
FINE_TUNING = {"learning_rate": 0.0002, "settling": 0}

log = logging.getLogger(__name__)


def prepare_run(
    settings: Settings,
    names: Sequence[str],
    init: str | None,
    out: Path | None,
    resume: bool,
    device: str,
) -> tuple[Training, Path]:
    if resume and not (out := out or newest(RUNS, run.MARKER)):
        raise IpdError(f"There is no run in {RUNS}/ to resume. Name one with --out.")
    # With --resume, an --out that holds no run yet starts one, so a job script needs one command.
    earlier = run.read_plan(out) if resume and out and (out / run.MARKER).is_file() else None
    inherited: Settings = {}
    if earlier:
        inherited = asdict(earlier.config)
        names, init = names or earlier.datasets, init or earlier.init
    parent = load_model(init, torch.device("cpu")) if init else None
    if parent and not earlier:
        preset = PRESETS[parent.card.training["preset"]]
        inherited = asdict(replace(preset, network=parent.card.network)) | FINE_TUNING

    config = make_config(inherited, settings)
    if config.method != "ranks" and settings.keys() & {"scorer", "ranks", "isw", "ew"}:
        raise UsageError("--scorer, --no-ranks, --no-isw and --no-ew go only with --method ranks.")
    datasets = read_datasets(names)
    training = Training(config, datasets, device, init=parent)
    default = RUNS / f"{'+'.join(dataset.about.name for dataset in datasets)}-{config.method}"
    if training.processes.is_main and not earlier:
        out = new_folder(out, default)
    folder = training.processes.agree_on(out or default)

    photos = training.photos
    log.info(
        "%s on %s: preset %s, method %s, %.0f %% of the labels, seed %d.",
        f"Resuming {folder}" if earlier else f"Fine-tuning {parent.name}" if parent else "Training",
        " and ".join(dataset.about.title for dataset in datasets),
        *(config.preset, config.method, 100 * config.labelled_ratio, config.seed),
    )
    log.info(
        "%d labelled, %d unlabelled and %d validation photos, on %s.",
        *map(len, (photos.labelled, photos.unlabelled, photos.val)),
        training.processes.device,
    )
    if not photos.unlabelled and config.method != "supervised":
        log.info("Without unlabelled photos, %s has nothing to add to the labels.", config.method)
    return training, folder
