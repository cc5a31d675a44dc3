"""What users see of the two models that come with ipd, on photos that neither has learnt from."""

import pytest
from PIL import Image

from ipd_cli import Prediction, Predictor
from ipd_cli.boxes import as_boxes, grow, iou, overlap
from tests.helpers import STREET, TWO_FACES, TWO_MEN, blotches


@pytest.fixture(scope="module", params=["bundled", "open"])
def predictor(request):
    return Predictor(request.param)


def test_people_only_chooses_what_box_is(predictor):
    faces, bodies = predictor(STREET), Predictor(predictor.model, people="bodies")(STREET)
    assert faces.confidence == bodies.confidence
    for one, other in zip(faces.people, bodies.people, strict=True):
        assert (one.score, one.face, one.body) == (other.score, other.face, other.box)
        assert one.face in (one.box, None)
    assert (overlap(faces.boxes, bodies.boxes).diagonal() > 0).all()
    assert sum(person.face is not None for person in faces.people) >= 3
    assert Prediction.from_dict(faces.as_dict()) == faces


def test_a_given_box_is_all_that_is_known_of_its_person(predictor):
    assert all((p.face, p.body) == (p.box, None) for p in predictor(TWO_MEN, TWO_FACES).people)


@pytest.mark.parametrize("margin", [0.3, 0.08])
def test_a_head_shot_is_one_person_who_leads(predictor, margin):
    window = grow(TWO_FACES[1:], (margin,) * 4)[0]
    prediction = predictor(Image.open(TWO_MEN).crop(tuple(window)))
    assert len(prediction.people) == len(prediction.leads) == 1
    assert iou(prediction.boxes, as_boxes(TWO_FACES[1] - [*window[:2]] * 2))[0, 0] > 0.5


def test_pictures_of_nobody_have_no_lead(predictor):
    pictures = [Image.open(STREET).crop((0, 0, 810, 380)), *map(blotches, range(3))]
    assert not any(prediction.has_subject for prediction in predictor.predict(pictures))


@pytest.mark.parametrize(
    ("options", "is_free"),
    [("", False), ("--model open", True), ("--model open --detector bundled", False)],
)
def test_annotate_names_the_terms(ipd, options, is_free):
    said = ipd("annotate", TWO_MEN, "--no-draw", *options.split()).err.lower()
    assert ("non-commercial" not in said) == is_free
    assert ("commercial use allowed" in said) == ("open" in options)
