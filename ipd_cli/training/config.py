"""Every setting of a run. The defaults are the `fast` preset."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from ipd_cli.errors import IpdError, UsageError
from ipd_cli.model.config import NetworkConfig
from ipd_cli.schema import Strict, parse

Method: TypeAlias = Literal["ranks", "supervised"]
Fraction: TypeAlias = Annotated[float, Field(ge=0, lt=1)]


@dataclass(frozen=True)
class TrainConfig(Strict):
    preset: Literal["fast"] = "fast"
    network: NetworkConfig = field(default_factory=NetworkConfig)
    labelled_ratio: Annotated[float, Field(gt=0, le=1)] = 1.0
    seed: NonNegativeInt = 0

    method: Method = "ranks"
    k: NonNegativeInt = 0  # people sampled per photo; 0 takes them all
    alpha: Fraction = 0.99
    unlabelled_weight: NonNegativeFloat = 4.0  # lambda, after its ramp
    ramp_epochs: NonNegativeFloat = 4
    listwise_weight: NonNegativeFloat = 0.33

    learning_rate: PositiveFloat = 0.001
    weight_decay: NonNegativeFloat = 0.1
    epochs: PositiveInt = 20
    steps_per_epoch: PositiveInt = 25
    labelled_batch: PositiveInt = 32  # photos in each step, of each process
    unlabelled_batch: PositiveInt = 32


def make_config(flags: dict[str, Any]) -> TrainConfig:
    try:
        return parse(TrainConfig, {k: v for k, v in flags.items() if v is not None}, "")
    except IpdError as error:
        raise UsageError(str(error)) from error
