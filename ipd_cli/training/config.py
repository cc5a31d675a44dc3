"""Every setting of a run. A preset gives values, a TOML file overrides them, and flags it."""

import math
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from ipd_cli.errors import IpdError, UsageError
from ipd_cli.model.config import NetworkConfig
from ipd_cli.types import Method, Preset, Scorer
from ipd_cli.utils.schema import Strict, parse, read_toml

type Fraction = Annotated[float, Field(ge=0, lt=1)]
type Settings = dict[str, Any]


@dataclass(frozen=True)
class TrainConfig(Strict):
    """The defaults are the `fast` preset."""

    preset: Preset = "fast"
    network: NetworkConfig = field(default_factory=NetworkConfig)
    labelled_ratio: Annotated[float, Field(gt=0, le=1)] = 1.0
    seed: NonNegativeInt = 0

    method: Method = "ranks"
    scorer: Scorer = "mean-teacher"  # this and the next three are read only by the method ranks
    ranks: bool = True
    isw: bool = True
    ew: bool = True
    k: NonNegativeInt = 0  # people sampled per photo; 0 takes them all
    alpha: Fraction = 0.99
    unlabelled_weight: NonNegativeFloat = 4.0  # lambda, after its ramp
    ramp_epochs: NonNegativeFloat = 4
    listwise_weight: NonNegativeFloat = 0.33
    subject_weight: NonNegativeFloat = 0.17
    teacher_decay: Fraction = 0.99  # of the moving average, which every method saves; 0 for none
    propagation_photos: PositiveInt = 32  # of the step's labelled ones, at most, in each graph
    propagation_sigma: PositiveFloat = 0.5
    propagation_neighbours: PositiveInt = 4
    propagation_alpha: Fraction = 0.99

    optimiser: Literal["adamw", "adam", "sgd"] = "adamw"
    learning_rate: PositiveFloat = 0.001
    schedule: Literal["one-cycle", "halving", "constant"] = "one-cycle"
    halving_epochs: PositiveInt = 20
    momentum: Fraction = 0.9
    weight_decay: NonNegativeFloat = 0.1
    epochs: PositiveInt = 20
    steps_per_epoch: PositiveInt = 25
    # With a large unlabelled pool, epochs grow until so many of them draw it all; 0 for never.
    epochs_per_pass: NonNegativeInt = 8
    labelled_batch: PositiveInt = 32  # photos in each step, of each process
    unlabelled_batch: PositiveInt = 32
    # The share of the run that is too early to be kept: few validation photos can favour an epoch
    # that is worse on all others.
    settling: Fraction = 0.5
    workers: NonNegativeInt = 0  # processes that load photos

    def __post_init__(self) -> None:
        if self.k == 1:
            raise ValueError("k must be at least 2, or 0 for everybody")

    @property
    def scored_by(self) -> Scorer:
        """Two of the baselines are named after their scorer."""
        if self.method == "mean-teacher" or self.method == "label-propagation":
            return self.method
        return self.scorer if self.method == "ranks" else "softmax"

    def covering(self, pool: int) -> TrainConfig:
        """With epochs that are long enough for so many unlabelled photos."""
        if not self.epochs_per_pass:
            return self
        needed = math.ceil(pool / (self.epochs_per_pass * self.unlabelled_batch))
        return replace(self, steps_per_epoch=max(self.steps_per_epoch, needed))


PRESETS = {
    "fast": TrainConfig(),
    "paper": TrainConfig(
        preset="paper",
        network=NetworkConfig(encoder="crops", width=1024, blocks=2, hidden=128, norm="batch"),
        scorer="softmax",
        k=8,
        unlabelled_weight=1,
        ramp_epochs=35,
        listwise_weight=0,
        subject_weight=0,
        teacher_decay=0.999,
        optimiser="sgd",
        schedule="halving",
        weight_decay=0.0005,
        epochs=200,
        steps_per_epoch=250,
        epochs_per_pass=200,
        labelled_batch=1,
        unlabelled_batch=2,
        settling=0,
        workers=4,
    ),
}


def merge(*layers: Settings) -> Settings:
    """Later layers win, table by table; None is no value."""
    merged: Settings = {}
    for layer in layers:
        for key, value in layer.items():
            if isinstance(value, dict) and isinstance(merged.get(key), dict):
                merged[key] = merge(merged[key], value)
            elif value is not None:
                merged[key] = value
    return merged


def read_settings(path: Path | None) -> Settings:
    """A file's settings, checked here so that a fault in them names the file."""
    if path is None:
        return {}
    settings = read_toml(path)
    _on_preset(settings, path)
    return settings


def make_config(*layers: Settings) -> TrainConfig:
    try:
        return _on_preset(merge(*map(_as_in_the_tables, layers)), "")
    except IpdError as error:
        raise UsageError(str(error)) from error


def _as_in_the_tables(settings: Settings) -> Settings:
    """Whoever names ranks gets the paper's scorer, whichever the preset prefers."""
    return {"scorer": "softmax"} | settings if settings.get("method") == "ranks" else settings


def _on_preset(settings: Settings, where: Path | str) -> TrainConfig:
    preset = PRESETS.get(str(settings.get("preset")), TrainConfig())
    return parse(TrainConfig, merge(asdict(preset), settings), where)
