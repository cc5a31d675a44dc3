import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ipd_cli.boxes import areas, as_boxes, overlap, sides
from ipd_cli.inference.prediction import Person, Prediction
from ipd_cli.render.crop import Cast, Shape, crop_box, leads_that_fit
from tests.helpers import boxes_within

SIZE = (1200, 800)


def prediction(boxes, leads, kind="faces"):
    people = [
        Person(tuple(box), 0.5, i < leads, i) for i, box in enumerate(np.asarray(boxes).tolist())
    ]
    return Prediction(*SIZE, kind, leads > 0, None, tuple(people))


def shown(crop, boxes, kind="faces"):
    heads = Cast.of(prediction(as_boxes(boxes), 0, kind)).heads
    return (overlap(as_boxes(crop), heads)[0] / areas(heads)).round(6).tolist()


@given(
    boxes_within(SIZE, 0),
    st.integers(0, 4),
    st.floats(0.2, 5),
    st.sampled_from(["faces", "bodies"]),
    st.sampled_from(["wide", "body", "portrait", "head"]),
)
def test_a_crop_has_its_ratio_stays_inside_and_holds_the_leads_head(
    boxes, leads, ratio, kind, framing
):
    crop = x1, y1, x2, y2 = crop_box(prediction(boxes, leads, kind), ratio, framing)
    assert 0 <= x1 < x2 <= 1200
    assert 0 <= y1 < y2 <= 800
    assert abs((x2 - x1) - ratio * (y2 - y1)) <= (1 + ratio) / 2
    head = sides(Cast.of(prediction(boxes[:1], 0, kind)).heads)
    if leads and len(boxes) and (head + 2 < (800 * ratio, 1200 / ratio)).all():
        assert shown(crop, boxes[:1], kind) == [1]


@pytest.mark.parametrize(("ratio", "expected"), [(16 / 9, [1, 1]), (9 / 16, [1, 0])])
def test_a_pair_is_framed_together_if_the_ratio_allows(ratio, expected):
    pair = [[200, 200, 280, 300], [850, 220, 930, 320]]
    assert shown(crop_box(prediction(pair, leads=2), ratio), pair) == expected
    assert leads_that_fit(prediction(pair, leads=2), ratio) == sum(expected)


def test_the_crop_moves_off_a_bystanders_head():
    lead, bystander = [550, 200, 650, 320], [940, 200, 1040, 320]
    assert 0.02 < shown(crop_box(prediction([lead], 1), 1), bystander)[0] < 0.98
    assert not 0.02 < shown(crop_box(prediction([lead, bystander], 1), 1), bystander)[0] < 0.98


def standing(x):
    face, body = (x + 80, 110, x + 130, 170), (x, 90, x + 200, 640)
    return Prediction(*SIZE, "faces", True, 1, (Person(face, 1, True, 0, face, body),))


@pytest.mark.parametrize("x", [0, 300, 1000])
@pytest.mark.parametrize("ratio", [9 / 16, 1, 16 / 9])
def test_wide_is_the_largest_and_each_framing_is_closer(x, ratio):
    lead = standing(x)
    crops = as_boxes([lead.crop_box(ratio, one) for one in ("wide", "body", "portrait", "head")])
    assert (sides(crops)[0] == SIZE).any()
    assert (np.diff(sides(crops)[:, 1]) <= 0).all()
    assert overlap(crops, as_boxes(lead.people[0].body))[:2, 0].tolist() == [200 * 550] * 2
    faces_down = (crops[2:, 3] - 110) / 60
    assert 3.4 < faces_down[0] < 4.6  # between elbow and hip
    assert 1.4 < faces_down[1] < 3  # between neck and elbow


@pytest.mark.parametrize(
    ("text", "folder", "pixels"),
    [
        ("9:16", "9x16", None),
        ("16X9", "16x9", None),
        ("1,91 : 1", "1.91x1", None),
        ("1080:1350", "1080x1350", None),
        ("1080x1350", "1080x1350", (1080, 1350)),
    ],
)
def test_a_shape_is_a_ratio_or_pixels(text, folder, pixels):
    assert (Shape.parse(text).folder, Shape.parse(text).pixels) == (folder, pixels)
