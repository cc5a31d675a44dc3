"""Weights and the card that rebuilds and describes them, in one file. Loading runs no code."""

import hashlib
import json
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from ipd_cli.errors import IpdError, PhotoError, log
from ipd_cli.media.hashing import HASH_SIDE, ID_DIGITS, perceptual_hash, photo_id
from ipd_cli.media.image import open_photo
from ipd_cli.model.calibration import Calibration, Thresholds
from ipd_cli.model.config import NetworkConfig
from ipd_cli.model.shipped import SHIPPED
from ipd_cli.types import Kind
from ipd_cli.utils.fs import atomic_write, newest
from ipd_cli.utils.parallel import prefetch_map
from ipd_cli.utils.schema import parse_versioned, versioned
from ipd_cli.utils.tables import Row, read_table

type Weights = dict[str, NDArray[Any]]

FORMAT = 4  # which adds int8
FILENAME = "model.safetensors"
ADAPTER = "adapter."  # leads the names of its tensors
RUNS = Path("runs")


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
    calibrations: dict[Kind, Calibration | Thresholds] = field(default_factory=dict)
    training: dict[str, Any] = field(default_factory=dict)  # preset, method, best epoch and so on
    seen: list[str] = field(default_factory=list)  # the photos whose labels it has learnt
    validated: list[str] = field(default_factory=list)  # those on which it was chosen
    taught: list[Kind] = field(default_factory=list)  # by its last run; it may know more
    finished: bool = False  # whether its run went on to the last epoch
    credits: list[str] = field(default_factory=list)  # of photos whose licences ask for it
    notice: str = (
        "The terms of each origin apply to this model. For a model without them, run "
        "ipd build-dataset on photos of your own and then ipd train, without --init."
    )

    @property
    def terms(self) -> str:
        return " ".join(dict.fromkeys(origin.terms for origin in self.origins if origin.terms))

    @property
    def method(self) -> str:
        """With its scorer and ablations, as in "ranks (scorer softmax, no ew)"."""
        if "scorer" not in self.training:
            return self.training["method"]
        without = "".join(f", no {part}" for part in self.training["without"])
        return f"{self.training['method']} (scorer {self.training['scorer']}{without})"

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
    weights: Weights
    adapter: Weights  # of its backbone; see adapter.py

    @property
    def is_shipped(self) -> bool:
        return self.path.parent in SHIPPED.values()

    @property
    def name(self) -> str:
        if self.is_shipped:
            return self.path.parent.name
        return str(self.path.parent if self.path.name == FILENAME else self.path)

    @property
    def address(self) -> str:
        """A name that finds this model from any working folder, after any later run."""
        return self.name if self.is_shipped else str(self.path.resolve())

    def calibration(self, kind: Kind) -> Calibration | Thresholds:
        if kind not in self.card.calibrations:
            known = " and ".join(self.card.calibrations)
            raise IpdError(f"{self.name} knows {known}, not {kind}. Use a model trained on {kind}.")
        return self.card.calibrations[kind]


def find_model(name: str | Path) -> Path:
    """The file meant by "bundled", "open", "latest", a run's name or folder, or its own path."""
    if isinstance(name, str) and name in SHIPPED:
        return SHIPPED[name] / FILENAME
    if name == "latest":
        if run := newest(RUNS, FILENAME):
            return run / FILENAME
        raise IpdError(f"There is no run in {RUNS}/. Run ipd train, or use --model bundled.")
    for path in (Path(name), Path(name, FILENAME), RUNS / name / FILENAME):
        if path.is_file():
            return path
    raise IpdError(f"There is no model at {name}. Name a run's folder, bundled, open or latest.")


def load_model(name: str | Path) -> Model:
    model = read_model(find_model(name))
    if not model.card.finished:
        advice = "If that has stopped, finish it with ipd train --resume."
        log.warning("%s is only the best so far of an unfinished run. %s", model.name, advice)
    return model


def mark_finished(path: Path) -> None:
    model = read_model(path)
    if not model.card.finished:
        save_weights(path, replace(model.card, finished=True), model.weights, model.adapter)


def read_model(path: Path) -> Model:
    return Model(path, *load_weights(path, Card, _migrated))


def _migrated(card: Card, version: int) -> Card:
    """Before format 4, models learnt from float features, and they keep their scores on those."""
    return card if version >= 4 else replace(card, network=replace(card.network, int8=False))


def complete_card(model: Model) -> Card:
    """Format 1 had only the SHA-256 of training photos. The rest comes from the model's run."""
    card, photos = model.card, model.path.with_name("photos.csv")
    if card.validated or model.path.name != FILENAME or not photos.is_file():
        return card

    def identify(row: Row) -> str:
        with suppress(PhotoError):
            image = open_photo(Path(row.text("image")), HASH_SIDE).image
            return photo_id(row.text("sha256"), perceptual_hash(image))
        return row.text("sha256")[:ID_DIGITS]

    rows = list(read_table(photos, ("image", "sha256", "role")).rows)
    labelled, val = ([row for row in rows if row.text("role") == r] for r in ("labelled", "val"))
    seen = [*card.seen, *prefetch_map(identify, labelled)]
    return replace(card, seen=seen, validated=list(prefetch_map(identify, val)))


def save_weights(path: Path, card: object, weights: Weights, adapter: Weights) -> None:
    weights = weights | {ADAPTER + name: weight for name, weight in adapter.items()}
    values = versioned(card, FORMAT)
    values["crc32"] = _checksum(values, weights)
    atomic_write(path, save(weights, {"ipd": json.dumps(values)}))


def load_weights[C](
    path: Path, schema: type[C], migrate: Callable[[C, int], C] | None = None
) -> tuple[C, Weights, Weights]:
    """The card, the weights and the adapter."""
    with path.open("rb") as start:
        if b'"__metadata__":{"ipd":' not in start.read(64):
            raise IpdError(f"{path} was not written by ipd. Name a run's folder, bundled or open.")
    try:
        with safe_open(path, "np") as file:
            text = file.metadata()["ipd"]
            if schema is Card and '"patches"' in text[:40]:
                raise IpdError(f"{path} is a detector. Name it with --detector.")
            card = parse_versioned(schema, text, FORMAT, path, migrate)
            weights = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        values = json.loads(text)
        if values.pop("crc32", None) != _checksum(values, weights):
            raise SafetensorError
    except SafetensorError as error:
        raise IpdError(f"{path} is damaged. Copy or train it again.") from error
    adapted = [key for key in weights if key.startswith(ADAPTER)]
    adapter = {key.removeprefix(ADAPTER): weights.pop(key) for key in adapted}
    return card, weights, adapter


def _checksum(card: dict[str, Any], weights: Weights) -> int:
    """The format has none, and damaged weights would still give plausible scores."""
    total = zlib.crc32(json.dumps(card).encode())
    for name in sorted(weights):
        total = zlib.crc32(weights[name].reshape(-1).view(np.uint8).data, total)
    return total


def digests(weights: Weights) -> list[str]:
    return [hashlib.sha256(weights[name].data).hexdigest() for name in sorted(weights)]
