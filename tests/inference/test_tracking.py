from itertools import count, islice

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ipd_cli.inference.tracking import steadied
from tests.people import moment

LEFT, RIGHT, NOBODY = {100: 0.8, 900: 0.1}, {100: 0.1, 900: 0.8}, {100: 0.1, 900: 0.1}
PAIR, MISSED = {100: 0.9, 900: 0.8}, {900: 0.1}


def leads(frames, cut_at=99):
    moments = (moment(n / 2, scores, int(n >= cut_at)) for n, scores in enumerate(frames))
    return [[lead.box[0] for lead in one.prediction.leads] for one in steadied(moments)]


@pytest.mark.parametrize("blip", [RIGHT, NOBODY, PAIR, MISSED])
def test_one_odd_frame_does_not_change_the_lead(blip):
    assert leads([LEFT] * 4 + [blip] + [LEFT] * 4) == [[100]] * 9


@pytest.mark.parametrize(("then", "expected"), [(RIGHT, [900]), (NOBODY, []), (PAIR, [100, 900])])
def test_lasting_evidence_does(then, expected):
    found = leads([LEFT] * 5 + [then] * 5)
    assert (found[:5], found[6:]) == ([[100]] * 5, [expected] * 4)


def test_a_cut_does_at_once():
    assert leads([LEFT] * 4 + [RIGHT], cut_at=4) == [[100]] * 4 + [[900]]


def test_tracks_follow_people_through_a_pan_whatever_their_ranks():
    def frame(n):
        places = [100 + 70 * n + gap for gap in (0, 200, 450, 650)]
        return moment(n / 2, {x: (0.1, 0.2, 0.3)[(n + i) % 3] for i, x in enumerate(places)})

    found = [
        sorted(m.prediction.people, key=lambda p: p.box) for m in steadied(map(frame, range(6)))
    ]
    assert len({tuple(person.track for person in people) for people in found}) == 1


def test_it_looks_only_a_little_ahead():
    numbers = count()
    list(islice(steadied(moment(n / 2, LEFT) for n in numbers), 100))
    assert next(numbers) < 106


@given(
    st.lists(st.dictionaries(st.integers(0, 1200), st.floats(0, 1), max_size=4), max_size=9),
    st.sampled_from([0.04, 0.5, 10]),
)
def test_each_frame_comes_back_with_distinct_tracks_and_its_leads_first(frames, every):
    moments = [moment(n * every, scores) for n, scores in enumerate(frames)]
    for before, after in zip(moments, steadied(moments), strict=True):
        people, leads = after.prediction.people, after.prediction.leads
        assert after.time == before.time
        assert len({person.track for person in people}) == len(people)
        assert people[: len(leads)] == leads
        assert {p.box for p in before.prediction.people} <= {p.box for p in people}
