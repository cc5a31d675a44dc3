"""model.safetensors: the trained weights, and a card that rebuilds and describes the model."""

import logging
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch

from ipd_cli.choices import Kind
from ipd_cli.errors import IpdError
from ipd_cli.listing import newest
from ipd_cli.model.calibration import Calibration
from ipd_cli.model.config import NetworkConfig
from ipd_cli.model.network import Point, new_network
from ipd_cli.model.weights import load_weights, save_weights

FILENAME = "model.safetensors"
BUNDLED = Path(__file__).with_name("bundled.safetensors")
RUNS = Path("runs")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Origin:
    """A dataset that the model has learnt from."""

    name: str
    people: Kind
    detector: str
    synthetic: bool
    terms: str


@dataclass(frozen=True)
class Card:
    network: NetworkConfig
    origins: list[Origin]
    calibrations: dict[Kind, Calibration] = field(default_factory=dict)
    training: dict[str, Any] = field(default_factory=dict)  # preset, method, best epoch and so on
    seen: list[str] = field(default_factory=list)  # the photos whose labels it has learnt
    validated: list[str] = field(default_factory=list)  # those on which it was chosen
    taught: list[Kind] = field(default_factory=list)  # by its last run; it may know more
    finished: bool = False  # whether its run went on to the last epoch
    notice: str = (
        "The terms of each origin apply to this model. For a model without them, run "
        "ipd build-dataset on photos of your own and then ipd train, without --init."
    )

    def detector(self, kind: Kind) -> str:
        return [origin.detector for origin in self.origins if origin.people == kind][-1]

    @property
    def default_kinds(self) -> list[Kind]:
        """Faces come first."""
        return sorted(self.taught or self.calibrations, reverse=True)

    @property
    def synthetic(self) -> bool:
        return all(origin.synthetic for origin in self.origins)


@dataclass(frozen=True)
class Model:
    path: Path
    card: Card
    network: Point

    @property
    def name(self) -> str:
        if self.path == BUNDLED:
            return "bundled"
        return str(self.path.parent if self.path.name == FILENAME else self.path)

    @property
    def address(self) -> str:
        """A name that finds this model from any working folder, after any later run."""
        return "bundled" if self.path == BUNDLED else str(self.path.resolve())

    def calibration(self, kind: Kind) -> Calibration:
        if kind not in self.card.calibrations:
            known = " and ".join(self.card.calibrations)
            raise IpdError(
                f"The model {self.name} knows {known}, not {kind}. Use a model trained on {kind}."
            )
        return self.card.calibrations[kind]


def find_model(name: str | Path) -> Path:
    """The file meant by "bundled", "latest", a run's name or folder, or the file's own path."""
    if name == "bundled":
        return BUNDLED
    if name == "latest":
        if run := newest(RUNS, FILENAME):
            return run / FILENAME
        raise IpdError(f"There is no run in {RUNS}/. Run ipd train, or use --model bundled.")
    for path in (Path(name), Path(name, FILENAME), RUNS / name / FILENAME):
        if path.is_file():
            return path
    raise IpdError(f"There is no model at {name}. Name a run's folder, bundled or latest.")


def load_model(name: str | Path, device: torch.device) -> Model:
    model = _load(find_model(name), device)
    if not model.card.finished:
        log.warning(
            "%s is only the best so far of an unfinished run. If that has stopped, finish it with "
            "ipd train --resume.",
            model.name,
        )
    return model


def mark_finished(path: Path) -> None:
    model = _load(path, torch.device("cpu"))
    if not model.card.finished:
        save_weights(path, replace(model.card, finished=True), model.network)


def _load(path: Path, device: torch.device) -> Model:
    def build(card: Card, weights: dict[str, torch.Tensor]) -> Point:
        return new_network(card.network, torch.device("cpu"), weights)

    return Model(path, *load_weights(path, Card, build, device))
