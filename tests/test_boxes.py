import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps

from ipd_cli.boxes import (
    EXTERIOR,
    as_boxes,
    clip,
    from_cxcywh,
    from_xywh,
    grow,
    iou,
    match,
    rescale,
    to_cxcywh,
    to_xywh,
    turn_upright,
)
from tests.helpers import boxes_within


def test_iou_by_hand():
    others = as_boxes([[0, 0, 2, 2], [1, 0, 3, 2], [2, 2, 4, 4], [1, 1, 1, 1]])
    assert iou(as_boxes([0, 0, 2, 2]), others).tolist() == [[1, 1 / 3, 0, 0]]


def test_the_exterior_of_a_face_reaches_down_over_the_body():
    exterior = grow(as_boxes([100, 100, 110, 120]), EXTERIOR["faces"])
    assert exterior.tolist() == [[75, 70, 135, 230]]
    assert clip(exterior, (130, 200)).tolist() == [[75, 70, 130, 200]]


def test_matching_is_one_to_one_and_takes_the_best_pair_first():
    affinity = np.array([[0.6, 0.4], [0.9, 0.1], [0.2, 0.3]])
    assert match(affinity, above=0.3) == {1: 0, 0: 1}


@given(boxes_within((640, 480)))
def test_rescaling_keeps_overlaps_and_can_be_undone(boxes):
    fractions = rescale(boxes, (640, 480), (1, 1))
    np.testing.assert_allclose(iou(fractions, fractions), iou(boxes, boxes), atol=1e-9)
    np.testing.assert_allclose(rescale(fractions, (1, 1), (640, 480)), boxes)


@given(boxes_within((640, 480)))
def test_other_conventions_convert_both_ways(boxes):
    assert (from_xywh(to_xywh(boxes)) == boxes).all()
    assert (from_cxcywh(to_cxcywh(boxes)) == boxes).all()


@given(boxes_within((12, 9), max_count=1), st.integers(1, 8))
def test_boxes_turn_as_pillow_turns_the_photo(boxes, orientation):
    stored = Image.new("L", (12, 9))
    stored.paste(255, tuple(boxes[0].astype(int)))
    stored.getexif()[ExifTags.Base.Orientation] = orientation
    upright = ImageOps.exif_transpose(stored).getbbox()
    assert tuple(turn_upright(boxes, (12, 9), orientation)[0]) == upright
