import numpy as np

from ipd_cli.render.reframe import Camera
from tests.people import moment

FRAMES = np.arange(0, 6, 0.04)


def path(moments):
    camera = Camera(moments, 9 / 16)
    return np.array([camera(time)[0] for time in FRAMES])


def test_it_holds_still_while_the_lead_fidgets():
    assert len(set(path([moment(n / 2, {600 + 25 * (-1) ** n: 0.9}) for n in range(12)]))) == 1


def test_it_pans_smoothly_after_a_lead_who_runs_and_keeps_them_whole():
    lefts = path([moment(n / 2, {200 + 70 * n: 0.9}) for n in range(13)])
    lead = 200 + 140 * FRAMES
    assert ((lefts <= lead) & (lead + 80 <= lefts + 405)).all()
    assert np.diff(lefts).min() >= 0
    assert abs(np.diff(lefts, 2)).max() <= 3


def test_it_jumps_only_at_a_cut():
    def moments(cut):
        return [
            moment(n / 2, {200 if n < 6 else 1000: 0.9}, shot=cut and n >= 6) for n in range(12)
        ]

    assert np.diff(path(moments(cut=False))).max() < 50
    assert np.diff(path(moments(cut=True))).nonzero()[0].tolist() == [74]  # at 3 seconds
