"""Training the box head on a dataset's boxes. Importance labels play no part."""

from collections.abc import Sequence
from pathlib import Path
from random import Random

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.ops import generalized_box_iou_loss

from ipd_cli.boxes import SAME_PERSON_IOU, iou, rescale
from ipd_cli.dataset.store import Dataset, Record
from ipd_cli.detection.on_map import DetectorCard, people_on
from ipd_cli.errors import IpdError
from ipd_cli.evaluation.seen import HELD_OUT, held_out_marks, without
from ipd_cli.feature_maps import feature_maps
from ipd_cli.model.backbone import Backbone, FeatureMap
from ipd_cli.model.box_head import CELLS, BoxHead, cell_centres
from ipd_cli.model.config import NetworkConfig
from ipd_cli.model.weights import save_weights
from ipd_cli.progress import track
from ipd_cli.streams import batched
from ipd_cli.training.card import origin_of

BATCH = 4
LEARNING_RATE = 0.003
SPREAD = 0.15  # of the bump around a person's centre, as a share of their box
BOX_WEIGHT = 1.5


def detection_loss(logits: Tensor, predicted: Tensor, boxes: Tensor) -> Tensor:
    """A quality focal loss (Li et al., 2020) on the centres, and GIoU on the boxes near them."""
    centres, sides = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]
    offsets = cell_centres(logits).flatten(0, 1) - centres[:, None]  # (people, cells, 2)
    distances = (offsets / (SPREAD * sides).clamp(min=0.4 / CELLS)[:, None]).square().sum(dim=2)
    heat, owner = ((distances.amin(dim=1, keepdim=True) - distances) / 2).exp().max(dim=0)
    near = heat > 0.2
    heat, owner, logits = heat[near], owner[near], logits.flatten()

    # Large people count for more: they are the likely leads, and their misses cost most.
    size = sides.prod(dim=1).sqrt()
    emphasis = ((size / size.mean()) ** 0.7)[owner]
    box_losses = generalized_box_iou_loss(predicted.flatten(0, 1)[near], boxes[owner])
    share = heat / torch.zeros_like(size).index_add(0, owner, heat)[owner]  # 1 for each person

    quality = heat * (1 - box_losses.detach()).clamp(min=0).sqrt()
    targets = torch.zeros_like(logits).masked_scatter(near, quality)
    weights = (
        torch.ones_like(logits).masked_scatter(near, emphasis) * (logits.sigmoid() - targets) ** 2
    )
    centre_losses = weights * F.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    total = centre_losses.sum() + BOX_WEIGHT * (emphasis * share * box_losses).sum()
    return total / len(boxes) ** 0.5


def train_detector(
    datasets: Sequence[Dataset], path: Path, epochs: int, seed: int, device: torch.device
) -> dict[str, float]:
    """Returns the percentage of each dataset's important validation people that it finds."""
    held_out = held_out_marks(datasets)
    parts = [
        without([r for r in d.records if r.split == "train"], held_out, d, HELD_OUT)
        for d in datasets
    ]
    if not all(parts):
        raise IpdError(f"{datasets[parts.index([])].folder} has no training photos.")
    deck = [record for part in parts for record in part]
    random = Random(seed)
    order = [record for _ in range(epochs) for record in random.sample(deck, len(deck))]

    backbone = Backbone(NetworkConfig(), device)
    for _ in track(feature_maps(backbone, deck, midway=True), "Encoding photos", len(deck)):
        pass  # fills the cache, so that the time left below is right
    torch.manual_seed(seed)
    head = BoxHead().to(device)
    optimiser = torch.optim.AdamW(head.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, LEARNING_RATE, len(order) // BATCH + 20, pct_start=0.1, cycle_momentum=False
    )
    photos = zip(track(order, "Training"), feature_maps(backbone, order, midway=True), strict=True)
    for batch in batched(photos, BATCH):
        optimiser.zero_grad()
        for record, features in batch:
            logits, predicted = head(features, record.kind)
            detection_loss(logits, predicted, _in_patches(record, features).to(device)).backward()
        torch.nn.utils.clip_grad_norm_(head.parameters(), 10)
        optimiser.step()
        schedule.step()

    card = DetectorCard(backbone.config.patches, [origin_of(dataset.about) for dataset in datasets])
    save_weights(path, card, head.eval())
    vals = {d.about.name: [r for r in d.labelled("val") if r.has_lead] for d in datasets}
    return {name: _recall(head, backbone, val) for name, val in vals.items() if val}


def _in_patches(record: Record, features: FeatureMap) -> Tensor:
    rows, columns = features.patches.shape[:2]
    return torch.from_numpy(rescale(record.boxes, record.size, (columns, rows))).float()


def _recall(head: BoxHead, backbone: Backbone, records: Sequence[Record]) -> float:
    found: list[bool] = []
    for record, features in zip(records, feature_maps(backbone, records, midway=True), strict=True):
        overlaps = iou(
            record.boxes[record.targets], people_on(features, head, record.kind, record.size)
        )
        found += [row.any() for row in overlaps > SAME_PERSON_IOU[record.kind]]
    return 100 * float(np.mean(found))
