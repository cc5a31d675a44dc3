import gzip
import json
import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ipd_cli.model.batch import Batch, Sample
from ipd_cli.training.config import TrainConfig
from ipd_cli.training.methods import most_probable_class, objective_for
from ipd_cli.training.objective import (
    PseudoLabels,
    effectiveness_weight,
    importance_score_weights,
    labelled_loss,
    listwise_loss,
    pseudo_important,
    ranking_based_sampling,
    subject_loss,
    unlabelled_loss,
)
from tests.helpers import padded

LOG_3 = math.log(3)  # the logit of 0.75
photos = st.lists(st.lists(st.floats(0, 1, width=32), min_size=1, max_size=12), min_size=1)


@pytest.fixture
def authors_scores(shared):
    return json.loads(
        gzip.decompress((shared / "reference/ems_unlabelled_scores.json.gz").read_bytes())
    )


def histogram(important):
    return important.sum(dim=1).clamp(max=4).bincount().tolist()


def guess_for(scores, **settings):
    batch = Batch.of([Sample(torch.zeros(1), torch.tensor(row)) for row in scores])
    objective = objective_for(TrainConfig(**settings))
    return objective.pseudo_label(batch, lambda batch: batch.people[batch.rows])


def test_ranks_gives_the_counts_of_figure_9b(authors_scores):
    important = pseudo_important(*padded(authors_scores["ranks"]), alpha=0.99)
    assert histogram(important) == [0, 8119, 230, 10, 1]


def test_most_of_the_authors_crawled_photos_count_for_little(authors_scores):
    weights = effectiveness_weight(*padded(authors_scores["ranks"]))
    assert weights.median().item() == pytest.approx(0.002, abs=0.0005)


@pytest.mark.parametrize("k", [0, 8])
def test_ranks_takes_the_top_person_and_never_a_close_second(k):
    picks, targets = ranking_based_sampling(*padded([[0.1, 0.795, 0.8, 0.79]]), alpha=0.99, k=k)
    places, targets = picks.places[picks.mask].tolist(), targets[picks.mask].tolist()
    assert (places[0], set(places[1:])) == (2, {0, 3})
    assert targets == [1] + [0] * (7 if k else 2)


def test_isw_by_hand():
    weights = importance_score_weights(*padded([[math.log(2), 0, 0], [0.3]], padding=9))
    torch.testing.assert_close(weights, torch.tensor([[0.5, 0.25, 0.25], [1, 0, 0]]))


def test_ew_by_hand():
    def eq_6(scores):
        shares = np.exp(scores) / np.exp(scores).sum()
        return 1 + (shares * np.log(shares)).sum() / np.log(len(scores))

    rows = [[0.5, 0, 0], [0, 1, 0, 0], [0.4, 0.4], [0.9], [1, 1, 0, 0, 0, 0, 0, 0]]
    expected = [eq_6(rows[0]) / eq_6([1, 0, 0]), 1, 0, 0, 1]
    assert eq_6(rows[4]) > eq_6([1, 0, 0, 0, 0, 0, 0, 0])  # so the last is clamped
    assert effectiveness_weight(*padded(rows, padding=9)).tolist() == pytest.approx(
        expected, abs=1e-5
    )


def test_labelled_losses_by_hand():
    logits, mask = padded([[LOG_3, 0], [LOG_3]], padding=9)
    important = torch.tensor([[True, False], [False, False]])
    first, second = -(math.log(0.75) + math.log(0.5)) / 2, -math.log(0.25)
    assert labelled_loss(logits, important, mask).item() == pytest.approx((first + second) / 2)
    assert listwise_loss(logits, important, mask).item() == pytest.approx(-math.log(0.75) / 2)
    anybody = -(math.log(4 / 5) + math.log(1 / 4)) / 2  # the odds are 3 + 1, and 3
    assert subject_loss(logits, important, mask).item() == pytest.approx(anybody)


def test_unlabelled_loss_by_hand():
    pseudo = PseudoLabels(
        None, torch.tensor([[1.0, 0], [1, 0]]), torch.tensor([[0.6, 0.2], [0, 0]])
    )
    loss = unlabelled_loss(torch.tensor([[LOG_3, 0], [5, 5]]), pseudo)
    assert loss.item() == pytest.approx((0.6 * 0.25**2 + 0.2 * 0.5**2) / 2)


def test_a_guess_is_weighted_by_isw_times_ew():
    pseudo = guess_for([[0.0, 1.0]])
    assert pseudo.weights[pseudo.batch.mask].tolist() == pytest.approx([0.7311, 0.2689], abs=1e-4)


@pytest.mark.parametrize("k", [0, 8])
def test_a_photo_without_a_pseudo_negative_teaches_nothing(k):
    assert not guess_for([[0.9, 0.899], [0.7]], k=k).weights.any()


@given(photos, st.sampled_from([0, 2, 8]))
def test_the_weights_of_a_photo_never_pass_one(scores, k):
    weights = guess_for(scores, k=k).weights
    assert weights.min() >= 0
    assert weights.sum(dim=1).max() <= 1 + 1e-5


def test_pseudo_label_gives_the_counts_of_figure_9b(authors_scores):
    picks, targets = most_probable_class(*padded(authors_scores["pseudo_label"]))
    assert histogram(targets.bool() & picks.mask) == [1601, 3862, 2182, 552, 163]


@pytest.mark.parametrize(
    ("settings", "targets", "weights"),
    [
        ({"method": "pseudo-label"}, [0, 1], [0.5, 0.5]),
        ({"method": "mean-teacher"}, [0.25, 0.75], [0.5, 0.5]),
        ({"method": "label-propagation"}, [0.25, 0.75], [0.5, 0.5]),
        ({"ranks": False, "isw": False, "ew": False}, [0.25, 0.75], [0.5, 0.5]),
        ({"isw": False, "ew": False}, [1, 0], [0.5, 0.5]),
        ({"ew": False}, [1, 0], [0.6225, 0.3775]),  # the sigmoid of 0.5
        ({}, [1, 0], [0.6225 * 0.2731, 0.3775 * 0.2731]),  # 0.0303 / 0.1109 in nats
    ],
)
def test_each_method_by_hand(settings, targets, weights):
    pseudo = guess_for([[0.25, 0.75]], **settings)
    assert pseudo.targets[pseudo.batch.mask].tolist() == targets
    assert pseudo.weights[pseudo.batch.mask].tolist() == pytest.approx(weights, abs=2e-4)


def test_baselines_score_only_their_k_people_and_ranks_scores_everybody():
    def scored(**settings):
        seen = []
        batch = Batch.of([Sample(torch.zeros(1), torch.rand(20))])
        objective_for(TrainConfig(k=8, **settings)).pseudo_label(
            batch, lambda batch: seen.append(len(batch.people)) or batch.people[batch.rows]
        )
        return seen

    assert (scored(method="pseudo-label"), scored()) == ([8], [20])
