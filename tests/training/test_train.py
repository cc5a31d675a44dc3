from dataclasses import replace
from pathlib import Path

import pytest
import torch

from ipd_cli.errors import IpdError
from ipd_cli.evaluation.evaluate import evaluate
from ipd_cli.files import new_folder
from ipd_cli.model.checkpoint import load_model
from ipd_cli.training.data import divide
from ipd_cli.training.train import train
from tests.helpers import QUICK, read_csv

HALF = replace(QUICK, labelled_ratio=0.5)


def trained(config, dataset):
    folder = new_folder(None, Path("run"))
    train(config, [dataset], folder, "cpu")
    return load_model(folder, torch.device("cpu"))


def model_bytes(config, dataset):
    return trained(config, dataset).path.read_bytes()


def with_labels_inverted(dataset, names):
    records = [
        replace(r, important=~r.important) if r.name in names else r for r in dataset.records
    ]
    return replace(dataset, records=records)


def test_the_same_seed_gives_the_same_model_and_another_seed_another(demo):
    assert (
        model_bytes(HALF, demo)
        == model_bytes(HALF, demo)
        != model_bytes(replace(HALF, seed=1), demo)
    )


def test_only_the_labels_of_the_labelled_share_and_validation_matter(demo):
    share = {record.name for record in divide([demo], 0.5, HALF.seed).labelled}
    others = {record.name for record in demo.labelled("train") + demo.labelled("test")} - share
    original = model_bytes(HALF, demo)
    assert model_bytes(HALF, with_labels_inverted(demo, others)) == original
    assert model_bytes(HALF, with_labels_inverted(demo, {min(share)})) != original


def test_unlabelled_photos_matter_to_ranks_and_not_to_the_baseline(demo):
    fewer = replace(demo, records=[r for r in demo.records if r.important is not None])
    supervised = replace(QUICK, method="supervised")
    assert model_bytes(supervised, demo) == model_bytes(supervised, fewer)
    assert model_bytes(QUICK, demo) != model_bytes(QUICK, fewer)


def test_the_model_learns_and_the_best_epoch_on_validation_is_kept(demo):
    model = trained(replace(QUICK, epochs=8, steps_per_epoch=30, learning_rate=0.01), demo)
    history = [float(row["val_mAP"]) for row in read_csv("run/history.csv")]
    assert evaluate(model, demo, "val").metrics.mAP == pytest.approx(max(history))
    learnt = evaluate(model, demo, "train")
    assert learnt.metrics.mAP > 80 > 60 > learnt.baselines["largest"].mAP


def test_confidence_needs_photos_where_nobody_stands_out(demo):
    assert trained(QUICK, demo).calibration("faces").subject is not None
    leads_only = replace(demo, records=[record for record in demo.records if record.has_lead])
    assert trained(QUICK, leads_only).calibration("faces").subject is None


def test_a_loss_that_blows_up_stops_with_advice(demo):
    with pytest.raises(IpdError, match=r"no longer finite.*learning_rate"):
        trained(replace(QUICK, learning_rate=1e30), demo)
