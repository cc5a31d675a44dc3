"""The values that rebuild a network. The defaults are the `fast` preset's."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from ipd_cli.schema import Strict


@dataclass(frozen=True)
class NetworkConfig(Strict):
    encoder: Literal["pooled", "crops"] = "pooled"

    # Of the pooled encoder
    patches: PositiveInt = 500  # per photo, in a grid of the photo's own shape
    attention_layers: Annotated[int, Field(ge=1, le=12)] = 8  # the last ones, which give maps
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.5

    # Of the crops encoder
    crop_side: Annotated[int, Field(ge=96, multiple_of=32)] = 224

    # Of the relation module and the classifier
    width: PositiveInt = 96
    blocks: PositiveInt = 1
    heads: PositiveInt = 4
    hidden: PositiveInt = 96
    norm: Literal["layer", "batch"] = "layer"

    def __post_init__(self) -> None:
        if self.width % self.heads:
            raise ValueError("width must be a multiple of heads")
