import math

import pytest
import torch
from torch import nn

from ipd_cli.training.config import TrainConfig
from ipd_cli.training.scorers import propagate, update_teacher


def test_the_teacher_is_the_plain_mean_until_that_outgrows_the_decay():
    teacher, student, seen = nn.Linear(1, 1, bias=False), nn.Linear(1, 1, bias=False), []
    for step, weight in enumerate([3, 6, 12, 15, 19], 1):
        student.weight.data.fill_(weight)
        update_teacher(teacher, student, decay=0.75, steps_done=step)
        seen.append(teacher.weight.item())
    assert seen == pytest.approx([3, 4.5, 7, 9, 0.75 * 9 + 0.25 * 19])


def test_propagation_by_hand():
    """With one neighbour each, the graph is a chain: important - unlabelled - unimportant."""
    config = TrainConfig(propagation_neighbours=1, propagation_sigma=0.5, propagation_alpha=0.5)
    known, important = torch.tensor([[0.0, 0], [1, 1]]), torch.tensor([True, False])
    unknown, mask = torch.tensor([[[0.25, 0.25], [0.2, 0.2]]]), torch.tensor([[True, False]])
    near, far = math.exp(-(0.25**2) / 0.5), math.exp(-(0.75**2) / 0.5)
    # S has sqrt(w / (near + far)) on each edge, so the middle receives alpha * S / (1 - alpha^2).
    logit = 0.5 / 0.75 * (math.sqrt(near) - math.sqrt(far)) / math.sqrt(near + far)
    score = propagate(known, important, unknown, mask, config)[0, 0]
    assert score.item() == pytest.approx(1 / (1 + math.exp(-logit)), abs=1e-6)


def test_each_unlabelled_photo_has_a_graph_of_its_own():
    torch.manual_seed(0)
    known, important, unknown = torch.randn(6, 3), torch.arange(6) < 2, torch.randn(2, 4, 3)
    mask = torch.ones(2, 4, dtype=torch.bool)
    together = propagate(known, important, unknown, mask, TrainConfig())
    alone = propagate(known, important, unknown[:1], mask[:1], TrainConfig())
    torch.testing.assert_close(together[:1], alone)
