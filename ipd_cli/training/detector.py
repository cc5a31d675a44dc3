"""Training a detector on a dataset's boxes. Importance labels play no part."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ipd_cli.boxes import SAME_PERSON_IOU, iou, rescale
from ipd_cli.dataset.duplicates import HELD_OUT, drop_overlap, held_out_ids
from ipd_cli.dataset.store import Dataset, Record
from ipd_cli.detection import load_detector, tidy
from ipd_cli.detection.on_features import DetectorCard
from ipd_cli.detection.people_head import PeopleHead
from ipd_cli.errors import IpdError
from ipd_cli.model.backbone import FeatureMap, TorchExtractor, backbone_shape
from ipd_cli.model.checkpoint import save_weights
from ipd_cli.model.config import NetworkConfig
from ipd_cli.model.network import as_weights
from ipd_cli.model.people import People
from ipd_cli.training.artifacts import origin_of
from ipd_cli.training.detection_loss import detection_loss
from ipd_cli.training.view_batches import echoed, view_batches
from ipd_cli.training.views import Example, View
from ipd_cli.utils.parallel import prefetch_map
from ipd_cli.utils.progress import track

BATCH = 6  # views
ECHOES = 3
KEPT = 160  # batches
MAX_GRADIENT = 10


def train_detector(
    datasets: Sequence[Dataset], path: Path, epochs: int, seed: int, device: torch.device
) -> dict[str, float]:
    """Returns the percentage of each dataset's important validation people that it finds."""
    held_out = held_out_ids(datasets)
    examples = []
    for dataset in datasets:
        train = [record for record in dataset.records if record.split == "train"]
        if not (train := drop_overlap(train, held_out, dataset, HELD_OUT)):
            raise IpdError(f"{dataset.folder} has no training photos.")
        examples += [Example(record, People.of(record.boxes, record.kind)) for record in train]

    config = NetworkConfig()
    extractor = TorchExtractor(config, {}, str(device))
    torch.manual_seed(seed)
    head = PeopleHead(backbone_shape(config.backbone).channels).to(device)

    count = math.ceil(epochs * len(examples) / BATCH / ECHOES)
    batches = view_batches(examples, extractor, BATCH, count, seed)
    steps = echoed(batches, extractor, ECHOES, KEPT, seed)
    minimise((detect_in_views(head, *s)[0] for s in steps), count * ECHOES, [parameter_group(head)])
    origins = [origin_of(dataset.info) for dataset in datasets]
    card = DetectorCard(config.patches, origins, config.backbone, "people", config.int8)
    save_weights(path, card, as_weights(head.state_dict()), {})
    vals = {d.info.name: [r for r in d.labelled("val") if r.has_lead] for d in datasets}
    return {name: _recall(path, device, val) for name, val in vals.items() if val}


def parameter_group(head: PeopleHead) -> dict[str, Any]:
    return {"params": list(head.parameters()), "lr": 0.0015, "weight_decay": 0.05}


def minimise(losses: Iterable[Tensor], steps: int, groups: list[dict[str, Any]]) -> None:
    """A step of AdamW for each loss, while each group's rate goes through one cycle."""
    optimiser = torch.optim.AdamW(groups, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, [one["lr"] for one in groups], steps + 20, pct_start=0.1, cycle_momentum=False
    )
    for loss in track(losses, "Training", steps):
        optimiser.zero_grad()
        loss.backward()
        for group in groups:
            torch.nn.utils.clip_grad_norm_(group["params"], MAX_GRADIENT)
        optimiser.step()
        schedule.step()


def detect_in_views(
    head: PeopleHead, views: list[View], features: FeatureMap
) -> tuple[Tensor, list[People]]:
    """The mean loss, and whom the head finds in each view."""
    truth = [v.people.map_boxes(partial(rescale, old=v.size, new=features.size)) for v in views]
    loss, found = detection_loss(head, features, truth)
    return loss, [tidy(one, (1, 1), v.size) for one, v in zip(found, views, strict=True)]


def _recall(path: Path, device: torch.device, records: Sequence[Record]) -> float:
    kind = records[0].kind
    detector = load_detector(str(path), kind, str(device))
    photos = track(prefetch_map(Record.open, records), "Validating", len(records))
    found: list[bool] = []
    for record, photo in zip(records, photos, strict=True):
        overlaps = iou(record.boxes[record.targets], detector([photo])[0].boxes(kind))
        found += [row.any() for row in overlaps > SAME_PERSON_IOU[kind]]
    return 100 * float(np.mean(found))
