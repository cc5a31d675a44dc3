"""The values that rebuild a network. The defaults are the `fast` preset's."""

from dataclasses import dataclass
from typing import Annotated, Literal, TypeAlias

from pydantic import Field, PositiveInt

from ipd_cli.utils.schema import Strict

DEFAULT_BACKBONE = "vit_small_patch14_reg4_dinov2.lvd142m"

TimmName: TypeAlias = Annotated[str, Field(pattern=r"^[\w.]+(@\w+)?$")]  # perhaps with @REVISION


@dataclass(frozen=True)
class NetworkConfig(Strict):
    """Format 1 named no backbone or recipe, and meant these."""

    encoder: Literal["pooled", "crops"] = "pooled"

    # Of the pooled encoder
    backbone: TimmName = DEFAULT_BACKBONE  # a vision transformer, which stays frozen
    feature_recipe: Literal[1] = 1  # how a photo is resized, and its people are pooled from the map
    patches: PositiveInt = 500  # per photo, in a grid of the photo's own shape
    attention_layers: PositiveInt = 8  # the last ones, which give maps
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.5

    # Of the crops encoder
    crop_backbone: Annotated[TimmName, Field(pattern=r"^resnet[\w.@]+$")] = "resnet50.tv_in1k"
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
        if self.encoder == "crops" and self.backbone != DEFAULT_BACKBONE:
            raise ValueError("backbone is for the pooled encoder; set crop_backbone")
