from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax

from ipd_cli.model.calibration import Calibration
from ipd_cli.model.verdict import GUESSED, Labelled, fit, judge

CALIBRATION = Calibration(knows_nobody=True)
logit_lists = st.lists(st.floats(-15, 15), min_size=1, max_size=12).map(np.array)


def verdict(logits, confidences=1, calibration=CALIBRATION):
    logits = np.array(logits, float)
    return judge(calibration, logits, np.ones(len(logits)) * confidences)


@pytest.mark.parametrize(
    ("logits", "leads"),
    [([], 0), ([-3], 0), ([3], 1), ([-2, 2], 1), ([3, -5, 2], 2), ([-1000, -1000], 0), ([999], 1)],
)
def test_nobody_one_or_a_pair(logits, leads):
    assert verdict(logits).leads == leads


def test_without_examples_of_nobody_somebody_always_leads():
    found = verdict([-9, -8], calibration=Calibration(knows_nobody=False))
    assert (found.leads, found.confidence) == (1, None)


def test_a_lone_person_is_not_certain_and_a_doubtful_detection_even_less():
    assert verdict([1]).confidence == pytest.approx(expit(1))
    assert verdict([1], confidences=0.3).leads == 0
    assert verdict([1, 0.8], confidences=np.array([0.4, 1])).ranking == [1, 0]


@given(logit_lists)
def test_scores_keep_the_order_of_the_logits_and_agree_with_the_confidence(logits):
    found = verdict(logits)
    scores = expit(found.logits)
    assert (np.diff(scores[np.argsort(logits)]) > -1e-9).all()
    assert scores.max() - 1e-9 <= found.confidence <= scores.sum() + 1e-9


def test_fitting_recovers_the_true_chances():
    random, photos = np.random.default_rng(0), []
    answers = [[], [0], [1], [2], *map(list, combinations(range(3), 2))]

    def true_chances(logits):  # the logits are twice too sure, and pairs are rare
        return softmax([logits[leads].sum() / 2 + (0, 1, -1)[len(leads)] for leads in answers])

    for logits in random.normal(-1, 3, (2000, 3)):
        photos.append(
            Labelled(logits, np.ones(3), answers[random.choice(7, p=true_chances(logits))])
        )
    fitted = fit(CALIBRATION, photos, GUESSED)
    logits = np.array([2.0, -1, 1])
    chances, found = true_chances(logits), verdict(logits, calibration=fitted)
    assert found.confidence == pytest.approx(1 - chances[0], abs=0.02)
    assert expit(found.logits[0]) == pytest.approx(chances[[1, 4, 5]].sum(), abs=0.03)


def test_two_separable_photos_do_not_make_it_certain():
    photos = [
        Labelled(np.array([-0.1]), np.ones(1), []),
        Labelled(np.array([0.1]), np.ones(1), [0]),
    ]
    assert verdict([0.1], calibration=fit(CALIBRATION, photos, GUESSED)).confidence < 0.55
