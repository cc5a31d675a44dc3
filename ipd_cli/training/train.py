"""A whole run: prepare the photos, train epoch by epoch, and keep the best model on validation."""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from ipd_cli.boxes import Scores
from ipd_cli.dataset.store import Dataset
from ipd_cli.devices import choose_device
from ipd_cli.files import digest_of, locked
from ipd_cli.model.calibration import Calibration
from ipd_cli.model.checkpoint import FILENAME, Card, Origin, save_model, seen_mark
from ipd_cli.model.network import Point
from ipd_cli.progress import track
from ipd_cli.samples import frontend_for
from ipd_cli.training import run
from ipd_cli.training.calibrate import UNCALIBRATED, calibrate
from ipd_cli.training.config import TrainConfig
from ipd_cli.training.data import Division, Steps, divide
from ipd_cli.training.engine import Learner, train_epoch, validate
from ipd_cli.training.methods import objective_for

log = logging.getLogger(__name__)


def train(
    config: TrainConfig, datasets: Sequence[Dataset], folder: Path, device: str = "auto"
) -> run.History:
    where = choose_device(device)
    division = divide(datasets, config.labelled_ratio, config.seed)
    if config.method == "supervised":
        division = replace(division, unlabelled=[])
    log.info(
        "%d labelled, %d unlabelled and %d validation photos, on %s.",
        *map(len, (division.labelled, division.unlabelled, division.val)),
        where,
    )
    frontend = frontend_for(config.network, where)
    steps = Steps(
        config,
        frontend.samples(division.labelled),
        [torch.tensor(record.important) for record in division.labelled],
        frontend.samples(division.unlabelled),
    )
    val = frontend.samples(division.val)

    torch.manual_seed(config.seed)
    network = Point(config.network).to(where)
    optimiser = torch.optim.AdamW(
        network.parameters(), weight_decay=config.weight_decay, fused=True
    )
    learner = Learner(config, objective_for(config), network, network, optimiser)
    card = _card(config, datasets, division)
    history: run.History = []
    with locked(folder):
        plan = run.Plan(config, [str(d.folder.resolve()) for d in datasets], division.digest())
        run.write_plan(folder, plan, division)
        for done in track(range(config.epochs), "Training"):
            started = time.perf_counter()
            torch.manual_seed(int(digest_of(config.seed, done)[:15], 16))
            numbers = range(done * config.steps_per_epoch, (done + 1) * config.steps_per_epoch)
            row = train_epoch(learner, (steps[number] for number in numbers), done)
            row["val_mAP"], logits = validate(network, val, division.val)
            history.append({"epoch": done + 1, **row, "seconds": time.perf_counter() - started})
            if run.best_epoch(history) is history[-1]:
                save_model(
                    folder / FILENAME, _calibrated(card, history[-1], logits, division), network
                )
            state = {"network": network.state_dict(), "optimiser": optimiser.state_dict()}
            run.save_state(folder, {**state, "history": history})
        run.plot_history(folder, history)
    return history


def _card(config: TrainConfig, datasets: Sequence[Dataset], division: Division) -> Card:
    abouts = [dataset.about for dataset in datasets]
    with_nobody = {record.kind for record in division.labelled if not record.has_lead}
    return Card(
        network=config.network,
        origins=[Origin(a.name, a.people, a.detector, a.synthetic, a.terms) for a in abouts],
        calibrations={
            a.people: Calibration(UNCALIBRATED if a.people in with_nobody else None) for a in abouts
        },
        training={
            key: getattr(config, key) for key in ("preset", "method", "labelled_ratio", "seed")
        },
        seen=sorted(seen_mark(record.digest) for record in division.labelled),
    )


def _calibrated(
    card: Card, row: dict[str, float], logits: list[Scores], division: Division
) -> Card:
    calibrations = {}
    for kind, prior in card.calibrations.items():
        own = [index for index, record in enumerate(division.val) if record.kind == kind]
        calibrations[kind] = calibrate(
            [logits[i] for i in own], [division.val[i] for i in own], prior
        )
    training = card.training | {"epoch": row["epoch"], "val_mAP": row["val_mAP"]}
    return replace(card, calibrations=calibrations, training=training)
