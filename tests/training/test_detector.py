import re

import torch

from ipd_cli import Predictor
from ipd_cli.boxes import iou
from ipd_cli.detection.box_head import cell_centres
from ipd_cli.training.detector import detection_loss


def test_the_loss_is_least_for_the_true_box_at_the_true_place():
    box = torch.tensor([[2.25, 1.25, 4.25, 3.25]])
    logits = torch.full((10, 12), -9.0)
    logits[(cell_centres(logits) == torch.tensor([3.25, 2.25])).all(dim=2)] = 9
    right = detection_loss(logits, box.expand(10, 12, 4), box)
    assert right < detection_loss(logits.roll(3, 1), box.expand(10, 12, 4), box) - 5
    assert right < detection_loss(logits, box.expand(10, 12, 4) + 1, box) - 1


def test_a_trained_detector_finds_people_in_unseen_pictures(ipd, demo):
    outcome = ipd("train-detector", "--dataset", demo.folder, "--epochs", 8)
    assert float(re.search(r"finds (\S+) %", outcome.out)[1]) > 80
    weights, record = "runs/demo-detector/detector.safetensors", demo.labelled("test")[0]
    found = Predictor(detector=weights)(record.path).boxes
    assert (iou(record.boxes, found).max(axis=1) > 0.3).mean() > 0.7
    bodies = "annotate", record.path, "--detector", weights, "--people", "bodies"
    assert "not trained to find bodies" in ipd(*bodies, code=2).err
