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
    near, far = math.exp(-(0.25**2) / 0.5), math.exp(-(0.75**2) / 0.5)
    # S has these on its two edges. What the ends receive follows from (I - S / 2)^-1.
    a, b = (math.sqrt(weight / (near + far)) for weight in (near, far))
    lead, bystander = (4 - b * b) / (4 - b * b + a * b), a * b / (4 - a * a + a * b)
    (score,) = propagate(known, important, torch.tensor([[0.25, 0.25]]), config)
    assert score.item() == pytest.approx((a / (a + b) - bystander) / (lead - bystander), abs=1e-5)


def test_many_bystanders_do_not_drown_a_few_leads():
    torch.manual_seed(0)
    important = torch.arange(64) < 2
    known = 0.3 * torch.randn(64, 8) + 0.6 * important[:, None]
    unknown = torch.tensor([[0.6], [0]]).expand(2, 8)
    lead, bystander = propagate(known, important, unknown, TrainConfig())
    assert lead > 0.5 > bystander


def test_people_whom_no_seed_reaches_score_0():
    known, important, unknown = torch.eye(2), torch.tensor([True, False]), torch.full((6, 2), 99.0)
    assert propagate(known, important, unknown, TrainConfig()).tolist() == [0] * 6
