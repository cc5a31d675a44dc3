import itertools
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from ipd_cli.dataset.features import SampleLoader
from ipd_cli.errors import IpdError
from ipd_cli.evaluation.evaluate import evaluate
from ipd_cli.model.checkpoint import load_model
from ipd_cli.model.network import as_weights, network_of, predict_logits
from ipd_cli.training.artifacts import load_state
from ipd_cli.training.config import PRESETS
from ipd_cli.training.data import batch_indices, split_for_training
from ipd_cli.training.train import Training
from ipd_cli.utils.fs import new_folder
from tests.helpers import QUICK, read_csv

HALF = replace(QUICK, labelled_ratio=0.5)


def trained(config, dataset):
    folder = new_folder(None, Path("run"))
    Training(config, [dataset], "cpu").run(folder)
    return load_model(folder)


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
    share = {record.name for record in split_for_training([demo], 0.5, HALF.seed).labelled}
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
    history = [float(row["val_mAP"]) for row in read_csv("run/history.csv")[4:]]
    assert evaluate(model, demo, "val").metrics.mAP == pytest.approx(max(history))
    learnt = evaluate(model, demo, "train")
    assert learnt.metrics.mAP > 80 > 60 > learnt.baselines["largest"].mAP


def test_confidence_needs_photos_where_nobody_stands_out(demo):
    assert trained(QUICK, demo).calibration("faces").knows_nobody
    leads_only = replace(demo, records=[record for record in demo.records if record.has_lead])
    assert not trained(QUICK, leads_only).calibration("faces").knows_nobody


def test_a_loss_that_blows_up_stops_with_advice(demo):
    with pytest.raises(IpdError, match=r"no longer finite.*learning_rate"):
        trained(replace(QUICK, learning_rate=1e30), demo)


class Killed(BaseException):
    pass


@pytest.mark.parametrize("settings", [{}, {"method": "mean-teacher", "k": 4, "optimiser": "sgd"}])
@pytest.mark.parametrize("last_step", [2, 9])
def test_a_resumed_run_ends_with_the_weights_of_an_uninterrupted_one(demo, settings, last_step):
    def die_after_last_step(*_):
        if next(steps) == last_step:
            raise Killed

    config, steps = replace(HALF, **settings), itertools.count()
    Training(config, [demo], "cpu").run(Path("whole"))
    doomed = Training(config, [demo], "cpu")
    doomed.learner.optimiser.register_step_post_hook(die_after_last_step)
    with pytest.raises(Killed):
        doomed.run(Path("resumed"))
    assert len(Training(config, [demo], "cpu").run(Path("resumed"))) == 3

    whole, resumed = (load_state(Path(name)) for name in ("whole", "resumed"))
    torch.testing.assert_close(resumed["network"], whole["network"], atol=0, rtol=0)
    assert (
        Path("resumed/model.safetensors").read_bytes()
        == Path("whole/model.safetensors").read_bytes()
    )


def test_loading_in_workers_changes_nothing(demo):
    assert model_bytes(replace(QUICK, workers=1), demo) == model_bytes(QUICK, demo)


@pytest.mark.parametrize("method", ["supervised", "mean-teacher"])
def test_the_moving_average_is_what_is_saved(demo, method):
    saved = trained(replace(QUICK, method=method, epochs=1), demo).weights
    state = load_state(Path("run"))
    torch.testing.assert_close(saved, as_weights(state["teacher"]))
    assert not np.array_equal(saved["classifier.1.bias"], state["network"]["classifier.1.bias"])


def test_running_out_of_memory_stops_with_advice(demo):
    training = Training(QUICK, [demo], "cpu")
    training.learner.network.register_forward_hook(lambda *_: torch.empty(10**17))
    with pytest.raises(IpdError, match=r"Out of memory.*labelled_batch"):
        training.run(Path("run"))


@pytest.mark.parametrize(("settling", "kept"), [(0, 1), (0.5, 3)])
def test_epochs_before_the_run_has_settled_are_not_kept(demo, monkeypatch, settling, kept):
    figures = iter([90.0, 50.0, 70.0, 60.0])
    monkeypatch.setattr("ipd_cli.training.train.mean_average_precision", lambda *_: next(figures))
    assert trained(replace(QUICK, epochs=4, settling=settling), demo).card.training["epoch"] == kept


def test_a_teacher_on_other_features_scores_the_pool_and_passes_on_what_it_saw(demo):
    other = replace(QUICK.network, patches=30)
    teacher = trained(replace(QUICK, network=other, method="supervised"), demo)
    training = Training(HALF, [demo], "cpu", teacher=teacher)
    pool = SampleLoader(other, torch.device("cpu"))(training.photos.unlabelled)
    expected = list(predict_logits(network_of(teacher, torch.device("cpu")), pool))
    step, drawn = training.steps[0], batch_indices(0, HALF.unlabelled_batch, len(pool), HALF.seed)
    for logits, mask, index in zip(step.teacher_logits, step.unlabelled.mask, drawn, strict=True):
        assert logits[mask].tolist() == pytest.approx(expected[index], abs=1e-5)

    training.run(Path("student"))
    student, alone = load_model("student"), trained(HALF, demo)
    assert not np.array_equal(*(model.weights["classifier.1.bias"] for model in (student, alone)))
    assert set(alone.card.seen) < set(student.card.seen) == set(teacher.card.seen)


def test_a_student_of_the_bundled_model_has_its_terms(demo):
    card = Training(HALF, [demo], "cpu", teacher=load_model("bundled")).card
    assert "Non-commercial" in card.terms
    assert card.detector("faces") == demo.info.detector


def test_the_card_names_the_scorer_and_the_ablations(demo):
    card = Training(replace(QUICK, scorer="softmax", ew=False), [demo], "cpu").card
    assert card.method == "ranks (scorer softmax, no ew)"


def test_a_large_pool_lengthens_the_epochs_of_the_baseline_too(demo):
    config = replace(HALF, steps_per_epoch=1, unlabelled_batch=1, epochs_per_pass=2)
    ranks = Training(config, [demo], "cpu")
    assert ranks.config.steps_per_epoch == math.ceil(len(ranks.photos.unlabelled) / 2) > 1
    baseline = Training(replace(config, method="supervised"), [demo], "cpu")
    assert baseline.config.steps_per_epoch == ranks.config.steps_per_epoch


@pytest.mark.parametrize("config", PRESETS.values(), ids=PRESETS)
@pytest.mark.parametrize("pool", [19_379, 500_000])
def test_each_preset_draws_the_whole_pool(config, pool):
    assert config.epochs * config.covering(pool).steps_per_epoch * config.unlabelled_batch >= pool
