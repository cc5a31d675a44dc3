"""A frozen model as the paper's scorer g. It may have another backbone, and so other features."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ipd_cli.dataset.features import SampleLoader
from ipd_cli.dataset.store import Record
from ipd_cli.model.checkpoint import Model
from ipd_cli.model.network import network_of, predict_logits
from ipd_cli.utils.progress import track


def teacher_logits(teacher: Model, records: Sequence[Record], device: torch.device) -> list[Tensor]:
    """Of each photo's people. They are computed once, before the first step."""
    samples = SampleLoader(teacher.card.network, device, teacher.adapter)(records)
    logits = predict_logits(network_of(teacher, device), samples)
    return [torch.from_numpy(one).float() for one in track(logits, "Scoring", len(records))]
