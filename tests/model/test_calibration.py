import numpy as np
import pytest
from scipy.special import expit

from ipd_cli.model.calibration import (
    GUESSED,
    Calibration,
    SubjectCurve,
    Verdict,
    best_threshold,
    fit_curve,
)

KNOWS_NOBODY = Calibration(SubjectCurve(slope=1, intercept=0), pair_gap=0.5)


@pytest.mark.parametrize(
    ("calibration", "logits", "verdict"),
    [
        (KNOWS_NOBODY, [], Verdict(0, 0)),
        (KNOWS_NOBODY, [-9], Verdict(1, 1)),
        (KNOWS_NOBODY, [-1, 0], Verdict(1, 0.5)),
        (KNOWS_NOBODY, [0, -5, -0.4], Verdict(2, 0.5)),
        (KNOWS_NOBODY, [-1000, -1000], Verdict(0, 0)),
        (Calibration(), [-9, -8], Verdict(1, None)),
        (Calibration(), [], Verdict(0, None)),
    ],
)
def test_verdicts(calibration, logits, verdict):
    assert calibration.verdict(np.array(logits, float)) == verdict


def test_the_curve_recovers_the_true_chance():
    random = np.random.default_rng(0)
    tops = random.normal(0, 3, 5000)
    curve = fit_curve(
        tops, random.random(5000) < expit(0.5 * tops + 1), SubjectCurve(1, 0), GUESSED
    )
    assert (curve.slope, curve.intercept) == pytest.approx((0.5, 1), abs=0.07)


def test_two_separable_photos_do_not_make_the_curve_certain():
    curve = fit_curve(np.array([-0.1, 0.1]), np.array([False, True]), SubjectCurve(1, 0), GUESSED)
    assert curve.confidence(0.1) < 0.55


def test_a_threshold_moves_for_many_photos_but_not_for_one():
    values = np.linspace(0, 1, 101)
    assert best_threshold(values, values > 0.805, 0.5, GUESSED) == pytest.approx(
        0.5 + 0.305 * 101 / (101 + GUESSED)
    )
    assert best_threshold(values, values > 0.505, 0.5, GUESSED) == 0.5
    assert best_threshold(np.empty(0), np.empty(0, bool), 0.5, GUESSED) == 0.5
