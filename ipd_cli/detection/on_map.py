"""Faces or bodies, by a box head on the feature map that the `fast` ranker needs anyway."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor
from torchvision.ops import nms

from ipd_cli.boxes import Boxes, Size, as_boxes, rescale
from ipd_cli.choices import Kind
from ipd_cli.errors import UsageError
from ipd_cli.model.backbone import Backbone, FeatureMap
from ipd_cli.model.box_head import BoxHead
from ipd_cli.model.checkpoint import Origin
from ipd_cli.model.config import NetworkConfig
from ipd_cli.model.weights import load_weights

CONFIDENCE: dict[Kind, float] = {"faces": 0.3, "bodies": 0.35}
DUPLICATE_IOU: dict[Kind, float] = {"faces": 0.3, "bodies": 0.35}


@dataclass(frozen=True)
class DetectorCard:
    patches: int
    origins: list[Origin]


class MapDetector:
    long_side = 3000  # the backbone resizes photos itself

    def __init__(self, path: Path, kind: Kind, device: torch.device) -> None:
        def build(_: DetectorCard, weights: dict[str, Tensor]) -> BoxHead:
            head = BoxHead()
            head.load_state_dict(weights)
            return head

        card, self.head = load_weights(path, DetectorCard, build, device)
        if kind not in {origin.people for origin in card.origins}:
            raise UsageError(f"{path} was not trained to find {kind}. Choose another --detector.")
        self.kind = kind
        self.backbone = Backbone(NetworkConfig(patches=card.patches), device)

    def __call__(self, images: Sequence[Image.Image]) -> list[Boxes]:
        maps = (self.backbone(self.backbone.pixels(image)) for image in images)
        return [people_on(features, self.head, self.kind, images[0].size) for features in maps]


@torch.no_grad()
def people_on(features: FeatureMap, head: BoxHead, kind: Kind, size: Size) -> Boxes:
    logits, boxes = head(features, kind)
    peaks = logits == torch.nn.functional.max_pool2d(logits[None], 3, stride=1, padding=1)[0]
    found = peaks & (logits.sigmoid() > CONFIDENCE[kind])
    boxes, logits = boxes[found].cpu(), logits[found].cpu()
    rows, columns = features.patches.shape[:2]
    return rescale(as_boxes(boxes[nms(boxes, logits, DUPLICATE_IOU[kind])]), (columns, rows), size)
