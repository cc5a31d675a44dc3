import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from ipd_cli.inference.prediction import Prediction
from ipd_cli.model.calibration import Calibration
from ipd_cli.model.people import People
from ipd_cli.model.verdict import judge
from ipd_cli.render.draw import GOLD, draw_prediction
from tests.helpers import boxes_within

BOXES = np.array([[100.0, 200, 200, 300], [750, 200, 850, 300]])
CALIBRATION = Calibration(knows_nobody=True)


def predicted(size, kind, boxes, logits):
    people = People.of(boxes, kind)
    return Prediction.of(size, kind, people, judge(CALIBRATION, logits, people.confidences))


def drawn(width, logits):
    logits = np.array(logits)
    prediction = predicted((1000, 600), "faces", BOXES, logits)
    photo = Image.new("RGB", (width, width * 3 // 5), (128, 128, 128))
    return np.asarray(draw_prediction(photo, prediction))


@pytest.mark.parametrize("width", [400, 6000])
def test_the_lead_is_lit_and_framed_in_proportion_to_the_photo(width):
    picture = drawn(width, [-3.0, 3.0])
    row = picture[width // 4]
    assert row[round(0.8 * width), 0] > 1.5 * row[round(0.15 * width), 0]
    gold = np.flatnonzero((row == GOLD).all(axis=1)) / width
    assert 0.7 < gold.min() < gold.max() < 0.9
    assert 0.004 < len(gold) / width < 0.02


def test_nobody_is_framed_or_dimmed_when_nobody_stands_out():
    picture = drawn(1000, [-3.0, -2.0])
    assert not (picture == GOLD).all(axis=2).any()
    assert picture[0, 0, 0] == 128
    assert picture[550:].max() > 240  # the caption


@given(
    st.data(),
    st.tuples(st.integers(1, 300), st.integers(1, 300)),
    st.sampled_from(["faces", "bodies"]),
)
def test_any_boxes_can_be_drawn_and_the_photo_is_left_alone(data, size, kind):
    boxes = data.draw(boxes_within(size, min_count=0))
    photo = Image.new("RGB", size)
    logits = np.arange(len(boxes)) - 2.0
    prediction = predicted(size, kind, boxes, logits)
    assert draw_prediction(photo, prediction).size == size
    assert photo.getbbox() is None
