import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ipd_cli.boxes import areas, as_boxes, clip, grow, overlap, sides
from ipd_cli.inference.prediction import Person, Prediction
from ipd_cli.render.crop import HEAD, crop_box
from tests.helpers import boxes_within

SIZE = (1200, 800)


def prediction(boxes, leads, kind="faces"):
    people = [
        Person(tuple(box), 0.5, i < leads, i) for i, box in enumerate(np.asarray(boxes).tolist())
    ]
    return Prediction(*SIZE, kind, leads > 0, None, tuple(people))


def shown(crop, boxes, kind="faces"):
    heads = clip(grow(as_boxes(boxes), HEAD[kind]), SIZE)
    return (overlap(as_boxes(crop), heads)[0] / areas(heads)).round(6).tolist()


@given(
    boxes_within(SIZE, 0),
    st.integers(0, 4),
    st.floats(0.2, 5),
    st.sampled_from(["faces", "bodies"]),
)
def test_a_crop_has_its_ratio_stays_inside_and_holds_the_leads_head(boxes, leads, ratio, kind):
    crop = x1, y1, x2, y2 = crop_box(prediction(boxes, leads, kind), ratio)
    assert 0 <= x1 < x2 <= 1200
    assert 0 <= y1 < y2 <= 800
    assert abs((x2 - x1) - ratio * (y2 - y1)) <= (1 + ratio) / 2
    head = sides(clip(grow(boxes[:1], HEAD[kind]), SIZE))
    if leads and len(boxes) and (head + 2 < (800 * ratio, 1200 / ratio)).all():
        assert shown(crop, boxes[:1], kind) == [1]


@pytest.mark.parametrize(("ratio", "expected"), [(16 / 9, [1, 1]), (9 / 16, [1, 0])])
def test_a_pair_is_framed_together_if_the_ratio_allows(ratio, expected):
    pair = [[200, 200, 280, 300], [850, 220, 930, 320]]
    assert shown(crop_box(prediction(pair, leads=2), ratio), pair) == expected


def test_the_crop_moves_off_a_bystanders_head():
    lead, bystander = [550, 200, 650, 320], [850, 200, 950, 320]
    assert 0.02 < shown(crop_box(prediction([lead], 1), 1), bystander)[0] < 0.98
    assert not 0.02 < shown(crop_box(prediction([lead, bystander], 1), 1), bystander)[0] < 0.98
