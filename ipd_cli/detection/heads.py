"""The torch side of a detector's file: its head, and that head as a graph."""

import torch
from torch import Tensor, nn

from ipd_cli.detection.box_head import BoxHead
from ipd_cli.detection.on_features import DetectorCard
from ipd_cli.detection.people_head import PeopleHead
from ipd_cli.model.backbone import FeatureMap, backbone_shape, example_map
from ipd_cli.model.checkpoint import Weights
from ipd_cli.model.export import Exportable
from ipd_cli.model.network import as_tensors
from ipd_cli.types import Kind


def load_head(card: DetectorCard, kind: Kind, weights: Weights | None) -> PeopleHead | BoxHead:
    channels = backbone_shape(card.backbone).channels
    head = PeopleHead(channels) if card.head == "people" else BoxHead(channels, kind)
    if weights:
        head.load_state_dict(as_tensors(weights))
    return head.eval()


class OnePhoto(nn.Module):
    def __init__(self, head: PeopleHead | BoxHead) -> None:
        super().__init__()
        self.head = head

    def forward(self, patches: Tensor, intermediate: Tensor) -> Tensor:
        unread = torch.empty(0)
        return self.head.detect(FeatureMap(unread, patches[None], intermediate[None], unread))[0]


def exportable_detector(card: DetectorCard, kind: Kind) -> Exportable:
    features = example_map(card.config)
    inputs = {"patches": features.patches, "intermediate": features.intermediate}
    module, free_axes = OnePhoto(load_head(card, kind, None)), dict.fromkeys(inputs, (0, 1))
    return Exportable(module, inputs, free_axes, ["people"], takes_weights=True)
