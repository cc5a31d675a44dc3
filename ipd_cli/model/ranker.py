"""One photo's feature map and people to its verdict, as a single module that can be exported."""

import torch
from torch import Tensor, nn

from ipd_cli.model.backbone import FeatureMap, example_map
from ipd_cli.model.batch import Batch
from ipd_cli.model.calibration import Calibration, Thresholds
from ipd_cli.model.config import NetworkConfig
from ipd_cli.model.export import Exportable
from ipd_cli.model.network import Point
from ipd_cli.model.pooled_encoder import pool
from ipd_cli.model.verdict import Judge


class Ranker(nn.Module):
    def __init__(self, config: NetworkConfig, calibration: Calibration | Thresholds) -> None:
        super().__init__()
        self.recipe = config.feature_recipe
        self.network, self.judge = Point(config), Judge(calibration)

    def forward(
        self, scene: Tensor, patches: Tensor, attention: Tensor, people: Tensor, size: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """`people` are the rows of `People`, in a photo of this width and height."""
        sample = pool(FeatureMap(scene, patches, patches, attention), people, size, self.recipe)
        return self.judge(self.network(Batch.of_one(sample))[0], people[:, -1])


def exportable_ranker(config: NetworkConfig, calibration: Calibration | Thresholds) -> Exportable:
    inputs = example_map(config)._asdict()
    del inputs["intermediate"]
    inputs |= {"people": torch.ones(5, 10).double(), "size": torch.ones(2).double()}
    free_axes = {"patches": (0, 1), "attention": (0, 1), "people": (0,)}
    outputs = "logits", "leads", "confidence"
    return Exportable(Ranker(config, calibration), inputs, free_axes, outputs, takes_weights=True)
