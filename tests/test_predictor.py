import json

import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image

from ipd_cli import IpdError, PhotoError, Predictor
from ipd_cli.boxes import iou
from tests.helpers import STREET, TWO_FACES, TWO_MEN, save

# What undoes each EXIF orientation, and so how a camera would have stored an upright photo.
STORED = [
    None,
    "FLIP_LEFT_RIGHT",
    "ROTATE_180",
    "FLIP_TOP_BOTTOM",
    "TRANSPOSE",
    "ROTATE_90",
    "TRANSVERSE",
    "ROTATE_270",
]


@pytest.fixture(scope="module")
def predictor():
    return Predictor()


def oriented(orientation):
    def write(image):
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        turn = STORED[orientation - 1]
        return save(
            image.transpose(Image.Transpose[turn]) if turn else image,
            "a.jpg",
            exif=exif,
            quality=95,
        )

    return write


def heic(image):
    pillow_heif.from_pillow(image).save("a.heic", quality=80, enc_params={"preset": "ultrafast"})
    return "a.heic"


WAYS_TO_SAVE = {
    **{f"orientation {number}": oriented(number) for number in range(1, 9)},
    "CMYK": lambda image: save(image.convert("CMYK"), "a.jpg", quality=95),
    "16-bit": lambda image: save(
        Image.fromarray(np.asarray(image.convert("L")) * np.uint16(257)), "a.tif"
    ),
    "palette": lambda image: save(image.quantize(), "a.png"),
    "alpha": lambda image: save(image.convert("RGBA"), "a.png"),
    "AVIF": lambda image: save(image, "a.avif", speed=10),
    "HEIC": heic,
}


@pytest.mark.parametrize("way", WAYS_TO_SAVE)
def test_however_a_photo_is_saved_the_lead_is_at_the_same_upright_place(predictor, way):
    image = Image.open(STREET).crop((0, 300, 400, 900))
    expected, found = predictor(image), predictor(WAYS_TO_SAVE[way](image))
    assert (found.size, found.has_subject) == ((400, 600), True)
    assert iou(found.boxes[:1], expected.boxes[:1]) > 0.7


def test_a_path_an_image_an_array_and_the_command_agree(predictor, ipd):
    image = Image.open(TWO_MEN)
    prediction = predictor(TWO_MEN)
    assert predictor(str(TWO_MEN)) == predictor(image) == predictor(np.asarray(image)) == prediction
    printed = ipd("annotate", TWO_MEN, "--json").json
    assert printed == json.loads(json.dumps({"image": str(TWO_MEN), **prediction.as_dict()}))


def test_given_boxes_come_back_as_they_were_with_their_index(predictor):
    boxes = [[-5, 600, 40, 730], *TWO_FACES.tolist()]
    people = predictor(TWO_MEN, boxes).people
    assert [list(person.box) for person in people] == [boxes[person.index] for person in people]
    assert people[-1].index == 0
    assert predictor(TWO_MEN, []).people == ()


@pytest.mark.parametrize(
    ("photo", "boxes", "message"),
    [
        (np.zeros((9, 9, 3)), None, "should be uint8"),
        (np.zeros((3, 9, 9), np.uint8), None, "should be uint8"),
        (TWO_MEN, [1, 2, 3, 4], "rows of x1"),
        (TWO_MEN, [[0.1, 0.1, 0.5, 0.5]], "fractions"),
        (TWO_MEN, [[900, 90, 155, 200]], "empty or outside"),
    ],
)
def test_bad_input_is_named(predictor, photo, boxes, message):
    with pytest.raises(PhotoError, match=message):
        predictor(photo, boxes)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda predictor, _: predictor([TWO_MEN]), "not a list"),
        (lambda predictor, found: predictor.crop(TWO_MEN, found, "4:5"), "should be a number"),
        (lambda predictor, found: predictor.crop(Image.new("L", (9, 9)), found), "another size"),
        (lambda *_: Predictor(people="face"), "faces or bodies"),
        (lambda predictor, _: predictor("a.NEF"), "export it as JPEG"),
    ],
)
def test_a_wrong_call_is_named(predictor, call, message):
    with pytest.raises(IpdError, match=message):
        call(predictor, predictor(TWO_MEN, TWO_FACES))
