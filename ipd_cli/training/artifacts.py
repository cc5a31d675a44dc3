"""A run on disk: its settings, photos and history, the state to resume from, and its card."""

import pickle
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ipd_cli.boxes import Scores
from ipd_cli.dataset.duplicates import photo_ids
from ipd_cli.dataset.store import Dataset, DatasetInfo, Record
from ipd_cli.detection import DEFAULT_DETECTOR
from ipd_cli.errors import IpdError, UsageError, log
from ipd_cli.model.calibration import Calibration
from ipd_cli.model.checkpoint import Card, Origin
from ipd_cli.model.verdict import GUESSED, INHERITED, Labelled, fit
from ipd_cli.training.config import TrainConfig
from ipd_cli.training.data import TrainSplit
from ipd_cli.training.engine import LOSSES
from ipd_cli.utils.fs import atomic_write, clear_leftovers, require_empty, write_json
from ipd_cli.utils.schema import parse_versioned, versioned
from ipd_cli.utils.tables import read_table, write_table

type Epoch = dict[str, float]  # a row of history.csv
type History = list[Epoch]

FORMAT = 4  # which adds int8
MARKER = "config.json"
HISTORY_COLUMNS = ("epoch", "val_mAP", "settled", *LOSSES, "lambda", "learning_rate", "seconds")
DESCRIBED = ("preset", "method", "labelled_ratio", "seed")


@dataclass(frozen=True)
class RunInfo:
    """The contents of config.json."""

    config: TrainConfig
    datasets: list[str]  # absolute paths
    data_digest: str
    init: str | None = None
    teacher: str | None = None
    own_objective: bool = False
    processes: int = 1


def read_run_info(folder: Path) -> RunInfo | None:
    if not (path := folder / MARKER).is_file():
        return None
    return parse_versioned(RunInfo, path.read_bytes(), FORMAT, path, _migrated)


def _migrated(run: RunInfo, version: int) -> RunInfo:
    config = run.config
    if version < 3:  # epochs had a fixed length, and only a mean teacher was averaged
        decay = config.teacher_decay if config.scored_by == "mean-teacher" else 0
        config = replace(config, teacher_decay=decay, epochs_per_pass=0)
    if version < 4:
        config = replace(config, network=replace(config.network, int8=False))
    return replace(run, config=config)


def own_dataset(folder: Path) -> str | None:
    """The first dataset that a run was trained on; None for a model that is in no run."""
    return run.datasets[0] if (run := read_run_info(folder)) else None


def check_same(folder: Path, plan: RunInfo) -> None:
    """A folder that holds a run continues that run and no other."""
    if not (stored := read_run_info(folder)):
        return
    earlier, asked = (vars(p.config.network) | vars(p.config) | vars(p) for p in (stored, plan))
    for key, value in earlier.items():
        if value != asked[key] and key not in ("config", "datasets", "data_digest", "workers"):
            raise UsageError(
                f"{folder} was started with {key} = {value}, not {asked[key]}. "
                "Keep that, or start anew in another --out."
            )
    if earlier["data_digest"] != asked["data_digest"]:
        raise IpdError(f"{folder} was trained on other photos or labels. Use another --out.")


def begin(folder: Path, plan: RunInfo, photos: TrainSplit) -> None:
    check_same(folder, plan)
    if not (folder / MARKER).is_file():
        require_empty(folder)
    clear_leftovers(folder)
    write_json(folder / MARKER, versioned(plan, FORMAT))
    rows = ((str(record.path.resolve()), record.sha256, role) for role, record in photos.roles())
    with _unless_open():
        write_table(folder / "photos.csv", ("image", "sha256", "role"), rows)


@contextmanager
def _unless_open() -> Iterator[None]:
    """Windows cannot replace a file that a spreadsheet has open. That must not end a run."""
    try:
        yield
    except PermissionError as error:
        advice = "The next epoch or ipd train --resume writes it."
        log.warning("%s is out of date: another program has it open. %s", error.filename, advice)


def save_state(folder: Path, state: dict[str, Any]) -> None:
    def write(path: Path) -> None:
        with path.open("wb") as file:
            try:
                torch.save(state, file)
            except RuntimeError as error:  # torch fails again as it closes the file on a full disk
                raise error.__context__ or error from None

    atomic_write(folder / "state.pt", write)


def write_history(folder: Path, history: History) -> None:
    rows = ([row.get(column) for column in HISTORY_COLUMNS] for row in history)
    with _unless_open():
        write_table(folder / "history.csv", HISTORY_COLUMNS, rows)


def load_state(folder: Path) -> dict[str, Any]:
    path = folder / "state.pt"
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():  # torch writes checksums, but does not read them
                raise zipfile.BadZipFile
        state = torch.load(path, map_location="cpu", weights_only=True)
    except (zipfile.BadZipFile, pickle.UnpicklingError, RuntimeError, EOFError, OSError) as error:
        raise IpdError(
            f"{path} is missing or damaged, so the run cannot go on. Its best model so far still "
            "works; to train further, start a new run."
        ) from error
    state.setdefault("teacher", state["network"])  # see `_migrated`
    return state


def read_history(folder: Path) -> History:
    if not (folder / "history.csv").is_file():
        return []
    rows = read_table(folder / "history.csv", ["epoch"]).rows
    return [{c: r.number(c.lower()) for c in HISTORY_COLUMNS if r.text(c.lower())} for r in rows]


def best_epoch(history: History) -> Epoch:
    """Of equals, the later has had more of the schedule; but a starting model must be beaten."""
    best, *later = [row for row in history if row["settled"]] or history
    for row in later:
        is_tie = row["val_mAP"] == best["val_mAP"]
        if row["val_mAP"] > best["val_mAP"] or (is_tie and best["epoch"] > 0):
            best = row
    return best


def plot_history(folder: Path, history: History) -> None:
    from ipd_cli.render.plots import chart

    best = best_epoch(history)
    with _unless_open(), chart(folder / "curves.png", folder.name, panels=2) as (losses, quality):
        for name in LOSSES:
            if points := [(row["epoch"], row[name]) for row in history if name in row]:
                losses.plot(*zip(*points, strict=True), label=name.removesuffix("_loss"))
        losses.set(xlabel="Epoch", ylabel="Loss, before weighting")
        quality.plot([row["epoch"] for row in history], [row["val_mAP"] for row in history])
        quality.plot(best["epoch"], best["val_mAP"], "o", label="saved model")
        quality.set(xlabel="Epoch", ylabel="Validation mAP")
        for axes in (losses, quality):
            axes.locator_params(axis="x", integer=True)
            axes.legend()


def origin_of(info: DatasetInfo) -> Origin:
    return Origin(info.name, info.people, info.detector, info.synthetic, info.terms)


def new_card(
    config: TrainConfig, datasets: Sequence[Dataset], photos: TrainSplit, parent: Card | None
) -> Card:
    """A fine-tuned model inherits its parent's origins, and with them their terms."""
    parent = parent or Card(config.network, [])
    infos = [dataset.info for dataset in datasets]
    origins = list(map(origin_of, infos))
    for index, origin in enumerate(origins):  # and its detector, unless another was chosen
        kind = origin.people
        if kind in parent.calibrations and origin.detector == DEFAULT_DETECTOR[kind]:
            origins[index] = replace(origin, detector=parent.detector(kind))

    priors = {info.people: Calibration(knows_nobody=False) for info in infos} | parent.calibrations
    for kind in {record.kind for record in photos.labelled if not record.has_lead}:
        if not priors[kind].knows_nobody:
            priors[kind] = Calibration(knows_nobody=True)

    training = {key: getattr(config, key) for key in DESCRIBED}
    if config.method == "ranks":
        without = [part for part in ("ranks", "isw", "ew") if not getattr(config, part)]
        training |= {"scorer": config.scorer, "without": without}

    return Card(
        network=config.network,
        origins=[origin for origin in parent.origins if origin not in origins] + origins,
        calibrations=priors,
        training=training,
        seen=sorted({*parent.seen, *photo_ids(photos.labelled)}),
        validated=sorted({*parent.validated, *photo_ids(photos.val)}),
        taught=sorted({info.people for info in infos}),
        credits=parent.credits,
    )


def taught_by(teacher: Card, card: Card) -> Card:
    """A teacher passes on what it has learnt, and so its terms and the photos that it has seen."""
    return replace(
        card,
        origins=[origin for origin in teacher.origins if origin not in card.origins] + card.origins,
        training=card.training | {"scorer": "teacher"},
        seen=sorted({*card.seen, *teacher.seen}),
        validated=sorted({*card.validated, *teacher.validated}),
        credits=sorted({*card.credits, *teacher.credits}),
    )


def calibrated_card(
    card: Card, row: Epoch, logits: list[Scores], val: list[Record], parent: Card | None
) -> Card:
    """The card of one epoch's model, calibrated on its validation logits."""
    calibrations = dict(card.calibrations)
    for kind in {record.kind for record in val}:
        prior, weight = calibrations[kind], GUESSED
        if not isinstance(prior, Calibration):
            prior = Calibration(prior.knows_nobody)
        elif parent and parent.calibrations.get(kind) == prior:
            weight = INHERITED
        photos = [
            Labelled(scores, np.ones(len(scores)), record.targets)
            for scores, record in zip(logits, val, strict=True)
            if record.kind == kind
        ]
        calibrations[kind] = fit(prior, photos, weight)
    training = card.training | {"epoch": row["epoch"], "val_mAP": row["val_mAP"]}
    return replace(card, calibrations=calibrations, training=training)


def kept_card(parent: Card, card: Card) -> Card:
    """The starting model's own card, so that keeping it changes none of its answers.

    Only for a kind of box that is new to it does it take anything from the run's `card`.
    """
    new_origins = [origin for origin in card.origins if origin.people not in parent.calibrations]
    calibrations, origins = card.calibrations | parent.calibrations, parent.origins + new_origins
    kept = replace(parent, calibrations=calibrations, origins=origins, finished=False)
    return replace(kept, validated=card.validated, taught=card.taught)
