import numpy as np
import torch

from ipd_cli.boxes import as_boxes
from ipd_cli.model.people import People
from ipd_cli.training.views import Example, View
from pretraining.joint import Schedule, casts, train_jointly

HEADS = as_boxes([[10, 10, 20, 20], [70, 10, 80, 20]])
BODIES = as_boxes([[5, 8, 25, 90], [65, 8, 85, 90]])


def test_a_cast_that_lacks_the_lead_is_left_out():
    people = People(HEADS, BODIES, np.array([1.0, 0]), np.ones(2))
    view = View((100, 100), people, np.array([0.1, 0.9]))  # the lead is turned away

    def targets(detected):
        return [importance.tolist() for _, importance in casts(view, people[np.array(detected)])]

    assert targets([1, 0]) == [[0.9, 0.1], [0.1, 0.9]]  # as detected, and as given bodies
    assert targets([0]) == [[0.1, 0.9]]


def test_a_few_steps_move_every_adapted_layer(demo):
    records = demo.labelled("train")[:6]
    examples = [Example(r, People.of(r.boxes, "faces"), r.important * 1.0) for r in records]
    adapter, _, _ = train_jointly(examples, Schedule(1, batch=3, blocks=2), 0, torch.device("cpu"))
    assert len(adapter) == 2 * 4 * 2
    assert all(np.isfinite(one).all() and one.any() for one in adapter.values())
