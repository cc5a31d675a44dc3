import re

import numpy as np
import pytest
import torch

from ipd_cli import Predictor
from ipd_cli.boxes import as_boxes, iou, rescale
from ipd_cli.detection.people_head import PeopleHead, propose
from ipd_cli.model.backbone import FeatureMap
from ipd_cli.model.people import People
from ipd_cli.training.detection_loss import detection_loss

HEADS = as_boxes([[2, 1, 3, 2.2], [np.nan] * 4, [9, 5, 10, 6.2]])
BODIES = as_boxes([[1, 0.8, 4, 8], [5, 2, 8, 7], [np.nan] * 4])


@pytest.mark.parametrize("count", [3, 0])
def test_the_head_learns_each_box_where_it_is_known_and_ties_the_two(count):
    torch.manual_seed(0)
    people = People(HEADS, BODIES, np.array([1.0, 0, 1]), np.ones(3))[np.arange(count)]
    head, features = PeopleHead(8), FeatureMap(None, *torch.randn(2, 1, 8, 12, 8), None)
    optimiser = torch.optim.Adam(head.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.002, 151, cycle_momentum=False)
    for _ in range(150):
        optimiser.zero_grad()
        detection_loss(head, features, [people])[0].backward()
        optimiser.step()
        schedule.step()
    found = People.from_rows(head.detect(features)[0].numpy())
    found = found.map_boxes(lambda boxes: rescale(boxes, (1, 1), features.size))
    found = found[found.heads[:, 0].argsort()]
    assert (found.facing > 0.5).tolist() == people.facing.tolist()
    for kind in ("faces", "bodies"):
        assert (
            iou(people.boxes(kind), found.boxes(kind)).diagonal()[people.known(kind)] > 0.7
        ).all()


def test_a_batch_has_the_mean_loss_of_its_photos_whatever_their_padding():
    torch.manual_seed(0)
    everybody = People(HEADS, BODIES, np.array([1.0, 0, 1]), np.ones(3))
    photos = [everybody[np.arange(count)] for count in (3, 0, 1)]
    head, maps = PeopleHead(8), torch.randn(2, 3, 8, 12, 8)
    with torch.no_grad():  # so that the photos have proposals, in different numbers
        head.cells.weight *= 10
    counts = propose(head(FeatureMap(None, *maps, None))[1])[1].sum(dim=1)
    assert 0 < counts.min() < counts.max()

    def loss(which):
        return detection_loss(head, FeatureMap(None, *maps[:, which], None), photos[which])[0]

    alone = torch.stack([loss(slice(index, index + 1)) for index in range(3)])
    torch.testing.assert_close(loss(slice(3)), alone.mean(), rtol=0.005, atol=0)


def test_a_trained_detector_finds_people_in_unseen_pictures(ipd, demo):
    outcome = ipd("train-detector", "--dataset", demo.folder, "--epochs", 8)
    assert float(re.search(r"finds (\S+) %", outcome.out)[1]) > 80
    weights, record = "runs/demo-detector/detector.safetensors", demo.labelled("test")[0]
    found = Predictor(detector=weights)(record.path)
    assert (iou(record.boxes, found.boxes).max(axis=1) > 0.3).mean() > 0.7
    assert {person.body for person in found.people} == {None}
    bodies = "annotate", record.path, "--detector", weights, "--people", "bodies"
    assert "not trained to find bodies" in ipd(*bodies, code=2).err
