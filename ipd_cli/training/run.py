"""A run on disk: its settings, its photos, its history and the state to resume from."""

import logging
import pickle
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import torch

from ipd_cli.errors import IpdError, UsageError
from ipd_cli.files import clear_leftovers, replacing, write_json
from ipd_cli.folders import require_empty
from ipd_cli.schema import parse_versioned, versioned
from ipd_cli.tables import read_table, write_table
from ipd_cli.training.config import TrainConfig
from ipd_cli.training.data import Division

History: TypeAlias = list[dict[str, float]]  # a row per epoch

FORMAT = 1
MARKER = "config.json"
LOSSES = ("labelled_loss", "listwise_loss", "subject_loss", "unlabelled_loss")
HISTORY_COLUMNS = ("epoch", "val_mAP", "settled", *LOSSES, "lambda", "learning_rate", "seconds")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    """The contents of config.json."""

    config: TrainConfig
    datasets: list[str]  # absolute paths
    data_digest: str
    init: str | None = None
    own_objective: bool = False
    processes: int = 1


def read_plan(folder: Path) -> Plan:
    if not (folder / MARKER).is_file():
        raise IpdError(f"{folder} is not a run: it holds no {MARKER}.")
    return parse_versioned(Plan, (folder / MARKER).read_bytes(), FORMAT, folder / MARKER)


def own_dataset(folder: Path) -> str | None:
    """The first dataset that a run was trained on; None for a model that is in no run."""
    return read_plan(folder).datasets[0] if (folder / MARKER).is_file() else None


def check_same(folder: Path, plan: Plan) -> None:
    """A folder that holds a run continues that run and no other."""
    if not (folder / MARKER).is_file():
        return
    earlier, asked = ({**vars(p), **vars(p.config)} for p in (read_plan(folder), plan))
    for key, value in earlier.items():
        if value != asked[key] and key not in ("config", "datasets", "data_digest", "workers"):
            raise UsageError(
                f"{folder} was started with {key} = {value}, not {asked[key]}. "
                "Keep that, or start anew in another --out."
            )
    if earlier["data_digest"] != asked["data_digest"]:
        raise IpdError(
            f"{folder} was trained on other photos or labels. Start anew in another --out."
        )


def begin(folder: Path, plan: Plan, division: Division) -> None:
    check_same(folder, plan)
    if not (folder / MARKER).is_file():
        require_empty(folder)
    clear_leftovers(folder)
    write_json(folder / MARKER, versioned(plan, FORMAT))
    rows = ((str(record.path.resolve()), record.digest, role) for role, record in division.roles())
    with _unless_open():
        write_table(folder / "photos.csv", ("image", "sha256", "role"), rows)


@contextmanager
def _unless_open() -> Iterator[None]:
    """Windows cannot replace a file that a spreadsheet has open. That must not end a run."""
    try:
        yield
    except PermissionError as error:
        log.warning(
            "%s is not up to date, since another program has it open. The next epoch or "
            "ipd train --resume writes it.",
            error.filename,
        )


def save_state(folder: Path, state: dict[str, Any]) -> None:
    with replacing(folder / "state.pt") as temporary, temporary.open("wb") as file:
        try:
            torch.save(state, file)
        except RuntimeError as error:  # torch fails again as it closes the file on a full disk
            raise error.__context__ or error from None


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
        return torch.load(path, map_location="cpu", weights_only=True)
    except (zipfile.BadZipFile, pickle.UnpicklingError, RuntimeError, EOFError, OSError) as error:
        raise IpdError(
            f"{path} is missing or damaged, so the run cannot go on. Its best model so far still "
            "works; to train further, start a new run."
        ) from error


def read_history(folder: Path) -> History:
    if not (folder / "history.csv").is_file():
        return []
    rows = read_table(folder / "history.csv", ["epoch"]).rows
    return [
        {c: row.number(c.lower()) for c in HISTORY_COLUMNS if row.text(c.lower())} for row in rows
    ]


def best_epoch(history: History) -> dict[str, float]:
    """Of equals, the later has had more of the schedule; but a starting model must be beaten."""
    return max(
        reversed(history), key=lambda row: (row["settled"], row["val_mAP"], not row["epoch"])
    )


def plot_history(folder: Path, history: History) -> None:
    from ipd_cli.charts import chart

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
