import numpy as np
import pytest
from scipy.special import expit

from ipd_cli.training.calibrate import GUESSED, UNCALIBRATED, best_threshold, fit_curve


def test_the_curve_recovers_the_true_chance():
    random = np.random.default_rng(0)
    tops = random.normal(0, 3, 5000)
    curve = fit_curve(tops, random.random(5000) < expit(0.5 * tops + 1), UNCALIBRATED, GUESSED)
    assert (curve.slope, curve.intercept) == pytest.approx((0.5, 1), abs=0.07)


def test_two_separable_photos_do_not_make_the_curve_certain():
    curve = fit_curve(np.array([-0.1, 0.1]), np.array([False, True]), UNCALIBRATED, GUESSED)
    assert curve.confidence(0.1) < 0.55


def test_a_threshold_moves_for_many_photos_but_not_for_one():
    values = np.linspace(0, 1, 101)
    assert best_threshold(values, values > 0.805, 0.5, GUESSED) == pytest.approx(0.78, abs=0.03)
    assert best_threshold(values, values > 0.505, 0.5, GUESSED) == 0.5
    assert best_threshold(np.empty(0), np.empty(0, bool), 0.5, GUESSED) == 0.5
