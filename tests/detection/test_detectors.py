import pytest
from PIL import Image

from ipd_cli import Predictor
from ipd_cli.boxes import as_boxes, iou
from ipd_cli.detection import PeopleFinder, load_detector
from ipd_cli.errors import IpdError
from ipd_cli.media.image import as_photo, open_photo
from ipd_cli.model.extractor import OnnxExtractor
from tests.helpers import STREET, TWO_FACES, TWO_MEN

WALKERS = as_boxes([[50, 398, 245, 902], [222, 405, 345, 858], [670, 390, 810, 877]])


def finds(expected, found):
    return iou(expected, found).max(axis=1).min() > 0.5


def test_mtcnn_gives_boxes_in_the_original_of_any_photo_in_a_batch():
    image = Image.open(TWO_MEN)
    images = (
        image,
        image.resize((3840, 2160)),
        Image.new("L", (1280, 720)),
        Image.new("RGBA", (5, 900)),
    )
    found = PeopleFinder("mtcnn", "faces")(list(map(as_photo, images)))
    small, large, blank, sliver = (people.heads for people in found)
    assert 1 >= found[0].confidences[0] >= found[0].confidences[1] > 0.8
    assert finds(TWO_FACES, small)
    assert finds(3 * TWO_FACES, large)
    assert len(blank) == len(sliver) == 0


def test_detr_finds_the_people_and_not_the_bus(offline):
    load_detector("hf:facebook/detr-resnet-50", "bodies")
    offline()
    detector = load_detector("hf:facebook/detr-resnet-50", "bodies")
    found = detector([open_photo(STREET)])[0].bodies
    assert finds(WALKERS, found)
    assert (found[:, 2] - found[:, 0]).max() < 400


@pytest.mark.parametrize(
    ("name", "message"), [("mtcnn", "finds faces"), ("dlib", "no detector dlib")]
)
def test_other_names_are_refused(name, message):
    with pytest.raises(IpdError, match=message):
        load_detector(name, "bodies")


@pytest.mark.parametrize("name", ["bundled", "open"])
@pytest.mark.parametrize(
    ("kind", "path", "expected"), [("faces", TWO_MEN, TWO_FACES), ("bodies", STREET, WALKERS)]
)
def test_a_shipped_detector_alone_and_inside_the_predictor(name, kind, path, expected, monkeypatch):
    alone = load_detector(name, kind)([open_photo(path)])[0].boxes(kind)
    assert finds(expected, alone)

    passes, original = [], OnnxExtractor.resize
    monkeypatch.setattr(OnnxExtractor, "resize", lambda *both: passes.append(1) or original(*both))
    assert sorted(Predictor(name, people=kind)(path).boxes.tolist()) == sorted(alone.tolist())
    assert len(passes) == 1
