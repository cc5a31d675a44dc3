from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ipd_cli.model.backbone import FeatureMap
from ipd_cli.model.batch import Batch, Picks
from ipd_cli.model.network import Point, predict_logits
from ipd_cli.model.people import People
from ipd_cli.model.pooled_encoder import pool_people
from tests.helpers import SMALL_NETWORK, boxes_within

SIZE = (200, 150)
photos = boxes_within(SIZE)


@pytest.fixture(scope="module", params=["layer", "batch"])
def network(request):
    torch.manual_seed(0)
    return Point(replace(SMALL_NETWORK, blocks=2, norm=request.param, dropout=0))


def sample(boxes, seed=0):
    random = torch.Generator().manual_seed(seed)
    shapes = (384,), (6, 8, 384), (0,), (6, 8, 30)
    features = FeatureMap(*(torch.rand(shape, generator=random).half() for shape in shapes))
    return pool_people(features, People.of(boxes, "faces"), SIZE, 1)


def logits(network, *samples):
    return list(predict_logits(network, samples))


@given(photos, st.data())
def test_scores_do_not_depend_on_the_order_of_people(network, boxes, data):
    order = data.draw(st.permutations(range(len(boxes))))
    (straight,), (shuffled,) = logits(network, sample(boxes)), logits(network, sample(boxes[order]))
    np.testing.assert_allclose(shuffled, straight[order], atol=1e-3)


@given(st.lists(photos, min_size=2, max_size=4))
def test_scores_do_not_depend_on_the_rest_of_the_batch(network, photos):
    samples = [sample(boxes, seed) for seed, boxes in enumerate(photos)]
    together = network.train()(Batch.of(samples)).detach()  # batch norm is frozen even here
    for row, one in zip(together, samples, strict=True):
        np.testing.assert_allclose(row[: len(one.people)], logits(network, one)[0], atol=1e-5)


@given(photos, st.lists(st.booleans(), min_size=1, max_size=6), st.randoms())
def test_scores_do_not_depend_on_padding(network, boxes, gaps, random):
    mask = [True] * len(boxes) + [False] * len(gaps)
    random.shuffle(mask)
    mask = torch.tensor([mask])
    batch = Batch.of([sample(boxes)])
    rows = torch.tensor([[random.randrange(len(boxes)) for _ in mask[0]]])
    spread = batch._replace(rows=rows.masked_scatter(mask, batch.rows), mask=mask)
    torch.testing.assert_close(network(spread)[mask], network(batch)[0], atol=1e-5, rtol=0)


def test_scores_do_depend_on_the_other_people(network):
    batch = Batch.of([sample(np.array([[0.0, 0, 50, 50], [60, 60, 90, 90], [100, 0, 150, 99]]))])
    pair = batch.pick(Picks(torch.tensor([[0, 1]]), torch.tensor([[True, True]])))
    assert abs(network(batch)[0, 0] - network(pair)[0, 0]) > 1e-4


def test_a_person_picked_twice_is_stored_once():
    batch = Batch.of([sample(np.array([[0.0, 0, 9, 9], [9, 9, 30, 30]]), seed) for seed in (0, 1)])
    picks = Picks(torch.tensor([[1, 1], [0, 1]]), torch.tensor([[True, True], [True, False]]))
    picked = batch.pick(picks)
    assert picked.owners.tolist() == [0, 1]
    assert torch.equal(picked.people[picked.rows[picked.mask]], batch.people[[1, 1, 2]])


def test_it_exports_for_any_number_of_people(network):
    def batch(count):
        return Batch.of([sample(np.array([[n, n, n + 30.0, n + 40] for n in range(count)]))])

    people = torch.export.Dim("people", max=2000)
    shapes = Batch([None], {0: people}, {0: people}, {1: people}, {1: people})
    exported = torch.export.export(network.eval(), (batch(5),), dynamic_shapes=(shapes,)).module()
    torch.testing.assert_close(exported(batch(40)), network(batch(40)))


def test_skipping_padding_changes_no_score(network):
    boxes = np.array([[n, n, n + 30.0, n + 40] for n in np.linspace(0, 100, 150)])
    samples, training = [sample(boxes[:count]) for count in (2, 150, 20)], deepcopy(network)
    training.skips_padding = True
    expected = np.hstack(logits(network, *samples))
    np.testing.assert_allclose(np.hstack(logits(training, *samples)), expected, atol=1e-4)
