import json
from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ipd_cli.errors import IpdError
from ipd_cli.evaluation.metrics import (
    average_precision,
    mean_average_precision,
    measure,
    measure_subject,
    measure_verdicts,
)
from ipd_cli.model.calibration import Verdict

LOGITS = np.array([1.0, 3, 2])


@pytest.mark.parametrize("case", ["one_important", "several_important"])
def test_figures_of_the_published_evaluations(shared, case):
    expected = json.loads((shared / "reference/metrics.json").read_text())[case]
    photos = [np.array(scores) for scores in expected["scores"]], expected["important"]
    metrics = measure(*photos)
    assert metrics.mAP / 100 == pytest.approx(expected["mAP"], abs=1e-9)
    assert mean_average_precision(*photos) == pytest.approx(metrics.mAP)
    if case == "one_important":
        assert np.array(metrics.cmc) / 100 == pytest.approx(expected["cmc"], abs=1e-9)


@pytest.mark.parametrize(
    ("scores", "targets", "expected"),
    [
        ([3, 2, 1], [0], 1),
        ([3, 2, 1], [1], 1 / 4),
        ([3, 2, 1], [2], 1 / 6),
        ([3, 2, 1], [0, 1], 1),
        ([3, 2, 1], [0, 2], (1 + (1 / 2 + 2 / 3) / 2) / 2),
        ([5, 5, 5], [0], 1 / 6),  # a tie counts against the important person
        ([3, 2, 1], [None], 0),  # the detector missed them
        ([3, 2, 1], [None, 0], 1 / 2),
        ([], [None], 0),
    ],
)
def test_trapezoid_average_precision(scores, targets, expected):
    assert average_precision(np.array(scores, float), targets) == pytest.approx(expected)


def test_photos_without_a_lead_are_left_out_and_the_first_listed_is_reported_apart():
    metrics = measure([np.array([2.0, 1, 0]), np.array([2.0, 1])], [[1, 0], []])
    assert (metrics.mAP, metrics.top1, metrics.mAP_first) == (100, 100, 25)


def test_the_interval_is_that_of_a_proportion():
    metrics = measure([np.array([1.0, 0])] * 400, [[0], [1]] * 200)
    assert metrics.intervals["top1"] == pytest.approx((50 - 4.9, 50 + 4.9), abs=0.5)


@given(st.lists(st.tuples(st.integers(0, 3), st.booleans()), min_size=1), st.randoms())
def test_the_order_of_boxes_never_matters(people, random):
    def precision(people):
        targets = [index for index, (_, important) in enumerate(people) if important]
        return average_precision(np.array([score for score, _ in people], float), targets)

    people = [*people, (2, True)]
    assert 0 < precision(people) == precision(random.sample(people, len(people))) <= 1


@pytest.mark.parametrize(
    "labels",
    [[[0, 1, 0]], [[1, 0], [0, 1]], [np.array([False, True])], [[0, 1], [0, 0]], [[1.0, 0, 0]]],
)
def test_labels_are_not_taken_for_indices(labels):
    with pytest.raises(IpdError, match="flatnonzero"):
        measure([np.arange(len(photo), dtype=float) for photo in labels], labels)


def test_by_hand():
    verdicts = [
        Verdict(LOGITS, 1, 1.0),
        Verdict(LOGITS, 1, 0.6),
        Verdict(LOGITS, 1, 0.6),
        Verdict(LOGITS, 0, 0.1),
    ]
    metrics = measure_subject(verdicts, [True, True, False, False])
    assert astuple(metrics) == pytest.approx((75, 3.5 / 4, (0.2 + 0.1) / 4))


def test_it_needs_a_confidence_and_photos_of_both_sorts():
    assert measure_subject([Verdict(LOGITS, 1, None)] * 2, [True, False]) is None
    assert measure_subject([Verdict(LOGITS, 1, 0.9)] * 2, [True, True]) is None


def test_a_verdict_is_right_only_if_its_whole_set_of_leads_is():
    cases = [(0, []), (1, []), (1, [1]), (2, [1]), (1, [2]), (1, [None]), (2, [2, 1]), (1, [1, 2])]
    verdicts = [Verdict(LOGITS, leads, None) for leads, _ in cases]
    found = measure_verdicts(verdicts, [targets for _, targets in cases])
    assert vars(found) == {"all": 37.5, "nobody": 50, "one": 25, "two": 50}
    assert measure_verdicts(verdicts[:1], [[]]).two is None
