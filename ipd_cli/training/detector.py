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
from ipd_cli.dataset.duplicates import HELD_OUT, drop_overlap, held_out_ids
from ipd_cli.dataset.features import feature_maps
from ipd_cli.dataset.store import Dataset, Record
from ipd_cli.detection.box_head import CELLS, BoxHead, DetectorCard, cell_centres, decode
from ipd_cli.errors import IpdError
from ipd_cli.model.backbone import FeatureExtractor, FeatureMap, backbone_shape
from ipd_cli.model.checkpoint import save_weights
from ipd_cli.model.config import NetworkConfig
from ipd_cli.training.artifacts import origin_of
from ipd_cli.utils.parallel import batched
from ipd_cli.utils.progress import track

BATCH_SIZE = 4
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
    focus = (logits.sigmoid() - targets) ** 2
    weights = torch.ones_like(logits).masked_scatter(near, emphasis) * focus
    centre_losses = weights * F.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    total = centre_losses.sum() + BOX_WEIGHT * (emphasis * share * box_losses).sum()
    return total / len(boxes) ** 0.5


def train_detector(
    datasets: Sequence[Dataset], path: Path, epochs: int, seed: int, device: torch.device
) -> dict[str, float]:
    """Returns the percentage of each dataset's important validation people that it finds."""
    held_out = held_out_ids(datasets)
    records = []
    for dataset in datasets:
        train = [record for record in dataset.records if record.split == "train"]
        if not (train := drop_overlap(train, held_out, dataset, HELD_OUT)):
            raise IpdError(f"{dataset.folder} has no training photos.")
        records += train
    random = Random(seed)
    order = [record for _ in range(epochs) for record in random.sample(records, len(records))]

    config = NetworkConfig()
    extractor = FeatureExtractor(config, device)
    maps = feature_maps(extractor, records, intermediate=True)
    for _ in track(maps, "Encoding photos", len(records)):
        pass  # fills the cache, so that the time left below is right
    torch.manual_seed(seed)
    head = BoxHead(backbone_shape(config.backbone).channels).to(device)
    optimiser = torch.optim.AdamW(head.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, LEARNING_RATE, len(order) // BATCH_SIZE + 20, pct_start=0.1, cycle_momentum=False
    )
    photos = track(feature_maps(extractor, order, intermediate=True), "Training", len(order))
    for batch in batched(photos, BATCH_SIZE):
        optimiser.zero_grad()
        for record, features in batch:
            logits, predicted = head(features, record.kind)
            detection_loss(logits, predicted, _in_patches(record, features).to(device)).backward()
        torch.nn.utils.clip_grad_norm_(head.parameters(), 10)
        optimiser.step()
        schedule.step()

    origins = [origin_of(dataset.info) for dataset in datasets]
    card = DetectorCard(config.patches, origins, config.backbone, config.feature_recipe)
    save_weights(path, card, head.eval())
    vals = {d.info.name: [r for r in d.labelled("val") if r.has_lead] for d in datasets}
    return {name: _recall(head, extractor, val) for name, val in vals.items() if val}


def _in_patches(record: Record, features: FeatureMap) -> Tensor:
    rows, columns = features.patches.shape[:2]
    return torch.from_numpy(rescale(record.boxes, record.size, (columns, rows))).float()


def _recall(head: BoxHead, extractor: FeatureExtractor, records: Sequence[Record]) -> float:
    found: list[bool] = []
    for record, features in feature_maps(extractor, records, intermediate=True):
        people = decode(head, features, record.kind, record.size)
        overlaps = iou(record.boxes[record.targets], people.boxes)
        found += [row.any() for row in overlaps > SAME_PERSON_IOU[record.kind]]
    return 100 * float(np.mean(found))
