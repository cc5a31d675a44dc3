import numpy as np

from ipd_cli.boxes import as_boxes, iou
from ipd_cli.model.people import People
from pretraining.whole_people import with_bodies, with_heads


def points(**places):
    return {name: np.array(place, float) for name, place in places.items()}


def test_keypoints_give_a_face_from_the_front_and_a_head_from_behind():
    front = points(nose=(50, 30), left_eye=(56, 22), right_eye=(44, 22))
    back = points(left_shoulder=(25, 45), right_shoulder=(75, 45))
    legs = points(left_knee=(40, 20))
    people = with_heads(as_boxes([[10, 0, 90, 300]] * 4), [front, back, legs, {}])
    assert (iou(people.heads[:2], as_boxes([36, 7, 64, 42])) > 0.7).all()
    assert people.known("faces").tolist() == [True, True, False, False]
    np.testing.assert_equal(people.facing, [1, 0, 0, np.nan])


def test_a_child_in_front_of_an_adult_gets_its_own_body_and_a_back_is_a_person():
    adult, child, back = [0, 0, 100, 300], [20, 140, 80, 300], [200, 0, 300, 300]
    faces = as_boxes([[38, 148, 62, 178], [35, 8, 65, 48], [400, 10, 410, 22]])
    repeat, doubtful = [2, 0, 100, 200], [500, 0, 600, 300]
    found = People.of([adult, child, back, repeat, doubtful], "bodies", [1, 1, 1, 0.95, 0.85])
    people = with_bodies(faces, found)
    np.testing.assert_equal(people.bodies, [child, adult, [np.nan] * 4, back])
    assert people.facing.tolist() == [1, 1, 1, 0]
