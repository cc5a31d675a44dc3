"""The values that rebuild a network. The defaults are the `fast` preset's."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from ipd_cli.utils.schema import Strict

# Also that of every model in format 1, which does not name one.
DEFAULT_BACKBONE = "vit_small_patch14_reg4_dinov2.lvd142m"


@dataclass(frozen=True)
class NetworkConfig(Strict):
    encoder: Literal["pooled", "crops"] = "pooled"

    # Of the pooled encoder
    backbone: str = DEFAULT_BACKBONE  # a frozen ViT, by its name in timm and perhaps @REVISION
    feature_recipe: Literal[1, 2] = 1  # 1 pools a person from one box, 2 from head and body
    patches: PositiveInt = 500  # per photo, in a grid of the photo's own shape
    attention_layers: PositiveInt = 8  # the last ones, which give maps
    int8: bool = True  # on a CPU, for the default backbone, the only one that is known to bear it
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.5

    # Of the crops encoder
    crop_backbone: str = "resnet50.tv_in1k"  # any of timm's ResNets
    crop_side: Annotated[int, Field(ge=96, multiple_of=16)] = 224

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

    @property
    def is_quantised(self) -> bool:
        return self.int8 and self.backbone == DEFAULT_BACKBONE
