"""The values that rebuild a network. The defaults are the `fast` preset's."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from ipd_cli.schema import Strict


@dataclass(frozen=True)
class NetworkConfig(Strict):
    patches: PositiveInt = 500  # per photo, in a grid of the photo's own shape
    attention_layers: Annotated[int, Field(ge=1, le=12)] = 8  # the last ones, which give maps
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.5
    width: PositiveInt = 96
    blocks: NonNegativeInt = 1
    heads: PositiveInt = 4
    hidden: PositiveInt = 96
    norm: Literal["layer", "batch"] = "layer"

    def __post_init__(self) -> None:
        if self.width % self.heads:
            raise ValueError("width must be a multiple of heads")
