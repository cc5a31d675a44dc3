from random import Random

import numpy as np
import pytest

from ipd_cli.boxes import as_boxes, iou, sides
from ipd_cli.dataset.store import Record
from ipd_cli.media.hashing import sha256_file
from ipd_cli.model.people import People
from ipd_cli.training.views import Example, crop_view, random_view
from tests.helpers import bright_box

HEADS = as_boxes([[10, 10, 20, 20], [70, 10, 80, 20]])
TWO = People(HEADS, as_boxes([[5, 8, 25, 90], [65, 8, 85, 90]]), np.ones(2), np.ones(2))
FIRST_LEADS = np.array([1.0, 0])


def test_boxes_follow_the_pixels_from_whole_scenes_to_faces_that_fill_the_frame():
    box = [60, 40, 110, 100]
    path = bright_box("a.png", box, size=(400, 300))
    example = Example(
        Record("a", path, (400, 300), sha256_file(path), "faces"), People.of(box, "faces")
    )
    widths, sides_seen = [], set()
    for seed in range(150):
        image, view = random_view(example, 3 / 4, Random(seed))
        assert image.size == view.size
        if view.people:
            grey = np.asarray(image.convert("L"))
            rows, columns = np.nonzero(grey == grey.max())
            bright = as_boxes([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
            assert iou(bright, view.people.heads)[0, 0] == pytest.approx(1)
            widths.append(sides(view.people.heads)[0, 0] / view.size[0])
            if widths[-1] < 0.15:
                sides_seen.add(view.people.heads[0, 0] > view.size[0] / 2)
            if widths[-1] > 0.6:
                assert view.importance.tolist() == [1]
    assert min(widths) < 0.15 < 0.9 < max(widths)
    assert sides_seen == {False, True}


@pytest.mark.parametrize(
    ("window", "importance"),
    [
        ([0, 0, 100, 100], [1, 0]),
        ([0, 0, 50, 100], [1]),
        ([50, 0, 100, 100], None),  # the lead is gone, so who knows who leads
        ([0, 30, 100, 100], None),  # or their head is
        ([30, 0, 60, 100], []),
    ],
)
def test_a_crop_keeps_its_labels_only_while_it_shows_the_lead(window, importance):
    found = crop_view(TWO, FIRST_LEADS, as_boxes(window)).importance
    assert (found if found is None else found.tolist()) == importance


def test_a_body_whose_head_is_cropped_off_is_still_a_person():
    people = crop_view(TWO, None, as_boxes([0, 30, 50, 100])).people
    assert people.bodies.tolist() == [[5, 0, 25, 60]]
    assert (people.known("faces").tolist(), people.facing.tolist()) == ([False], [0])
