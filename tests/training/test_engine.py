import pytest

from ipd_cli.training.config import PRESETS, TrainConfig
from ipd_cli.training.engine import learning_rate, unlabelled_weight


def test_lambda_rises_linearly_and_then_stays():
    config = TrainConfig(unlabelled_weight=1, ramp_epochs=35)
    assert [unlabelled_weight(config, epoch) for epoch in (0, 7, 35, 199)] == [0, 0.2, 1, 1]


def test_one_cycle_peaks_after_a_tenth_and_ends_at_nothing():
    config = TrainConfig(learning_rate=1, epochs=100)
    rates = [learning_rate(config, epoch) for epoch in (0, 10, 55, 100)]
    assert rates == pytest.approx([0.04, 1, 0.5, 0])


def test_the_paper_halves_its_rate_every_twenty_epochs():
    rates = [learning_rate(PRESETS["paper"], epoch) for epoch in (0, 19.9, 20, 40)]
    assert rates == [0.001, 0.001, 0.0005, 0.00025]
