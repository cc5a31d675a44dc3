from dataclasses import astuple

import pytest

from ipd_cli.evaluation.subject import measure_subject
from ipd_cli.model.calibration import Verdict


def test_by_hand():
    verdicts = [Verdict(1, 1.0), Verdict(1, 0.6), Verdict(1, 0.6), Verdict(0, 0.1)]
    metrics = measure_subject(verdicts, [True, True, False, False])
    assert astuple(metrics) == pytest.approx((75, 3.5 / 4, (0.2 + 0.1) / 4))


def test_it_needs_a_confidence_and_photos_of_both_sorts():
    assert measure_subject([Verdict(1, None)] * 2, [True, False]) is None
    assert measure_subject([Verdict(1, 0.9)] * 2, [True, True]) is None
