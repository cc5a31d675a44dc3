import itertools
import json
import multiprocessing
import pickle
import shutil
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image

from ipd_cli import IpdError, PhotoError, Predictor
from ipd_cli.boxes import iou
from ipd_cli.inference.prediction import Prediction
from ipd_cli.model import onnx
from tests.helpers import STREET, TWO_FACES, TWO_MEN, save, spoil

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
        (TWO_MEN, [[900, 90, 155, 200]], "width, height"),
        (TWO_MEN, [[1900, 90, 1955, 200]], "empty or outside"),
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
        (lambda predictor, found: predictor.crop(Image.new("L", (9, 9)), found), "another shape"),
        (lambda _, found: found.crop_box(1, size=(0, 0)), "a width and a height"),
        (lambda *_: Predictor(people="face"), "faces or bodies"),
        (lambda predictor, _: predictor("a.NEF"), "no such file"),
    ],
)
def test_a_wrong_call_is_named(predictor, call, message):
    with pytest.raises(IpdError, match=message):
        call(predictor, predictor(TWO_MEN, TWO_FACES))


def test_bytes_and_open_files_are_photos(predictor):
    expected = predictor(TWO_MEN)
    with TWO_MEN.open("rb") as file:
        assert predictor(file) == predictor(file) == predictor(TWO_MEN.read_bytes()) == expected
        assert predictor.crop(file, expected).size == predictor.crop(TWO_MEN, expected).size
    with pytest.raises(PhotoError, match="closed file"):
        predictor(file)
    with TWO_MEN.open() as text, pytest.raises(IpdError, match="binary mode"):
        predictor(text)


def test_predict_gives_an_answer_or_an_error_for_each_photo_in_order(predictor):
    photos = [TWO_MEN, b"", "gone.jpg", STREET.read_bytes(), np.zeros(3), TWO_MEN, TWO_MEN]
    boxes = [None] * 5 + [TWO_FACES, [[1, 2, 3]]]
    answers = list(predictor.predict(photos, boxes))
    failed = [index for index, answer in enumerate(answers) if isinstance(answer, PhotoError)]
    assert failed == [1, 2, 4, 6]
    expected = [predictor(TWO_MEN), predictor(STREET), predictor(TWO_MEN, TWO_FACES)]
    assert [answers[index] for index in (0, 3, 5)] == expected
    with pytest.raises(IpdError, match="many photos"):
        next(predictor.predict(np.zeros((9, 9, 3), np.uint8)))
    with pytest.raises(IpdError, match="an entry for each of the 1 photos"):
        next(predictor.predict([TWO_MEN], TWO_FACES))


def test_predict_streams_from_an_endless_source_that_reuses_its_buffer(predictor):
    def camera():
        buffer = np.empty_like(frames[0])
        for frame in itertools.cycle(frames):
            buffer[:] = frame
            yield buffer

    frame = np.asarray(Image.open(TWO_MEN).reduce(4))
    frames = [frame, frame[:, ::-1], frame * 0]
    assert list(itertools.islice(predictor.predict(camera()), 3)) == list(map(predictor, frames))


def test_a_prediction_comes_back_from_its_json(predictor, ipd):
    good, bad = ipd("annotate", TWO_MEN, "gone.jpg", "--json", code=1).lines
    assert Prediction.from_dict(good) == predictor(TWO_MEN)
    with pytest.raises(PhotoError, match=r"gone\.jpg: no such file"):
        Prediction.from_dict(bad)
    with pytest.raises(IpdError, match="not the dictionary of a prediction"):
        Prediction.from_dict({"width": 1})


def test_a_pickle_is_small_and_outlives_the_models_file(predictor):
    original = Predictor(shutil.copy(predictor.model.path, "mine.safetensors"))
    expected = original(TWO_MEN)
    pickled = pickle.dumps(original)
    Path("mine.safetensors").unlink()
    assert len(pickled) < 3e6
    assert pickle.loads(pickled)(TWO_MEN) == expected


def test_threads_share_a_predictor_and_load_it_once(predictor):
    photos = [TWO_MEN, STREET] * 3
    expected = list(map(predictor, photos[:2])) * 3
    loading = patch("ipd_cli.model.onnx._load", wraps=onnx._load)
    with loading as load, ThreadPoolExecutor(6) as threads:
        assert list(threads.map(Predictor(), photos)) == expected
    assert load.call_count == 3  # the backbone, the detector and the ranker


def test_a_stream_may_reuse_its_path_and_loses_no_answer_when_it_fails(predictor):
    def downloads():
        for photo in (TWO_MEN, STREET):
            yield shutil.copy(photo, "current.jpg")
        yield None
        raise ConnectionError

    answers = predictor.predict(downloads())
    assert [next(answers).size for _ in range(2)] == [(1280, 720), (810, 1080)]
    assert "not a NoneType" in next(answers).reason
    with pytest.raises(ConnectionError):
        next(answers)


def test_an_upload_is_read_from_its_start_and_a_damaged_zip_member_fails_alone(predictor):
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.write(STREET, "a.jpg")
    spoil(Path("a.zip"))
    with tempfile.NamedTemporaryFile() as upload, zipfile.ZipFile("a.zip") as archive:
        upload.write(TWO_MEN.read_bytes())
        first, damaged, again = predictor.predict([upload, archive.open("a.jpg"), upload])
    assert first == again == predictor(TWO_MEN)
    assert "Bad CRC" in damaged.reason


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_predicts(predictor):
    expected = predictor(TWO_MEN)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        found = pool.apply_async(predictor, [TWO_MEN]).get(timeout=60)
    np.testing.assert_allclose(found.boxes, expected.boxes, atol=1)
