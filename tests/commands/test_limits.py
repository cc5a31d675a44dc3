"""What users bring fits, and what is past a limit is refused before it takes the memory."""

import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ipd_cli import PhotoError, Predictor
from ipd_cli.boxes import from_xywh
from tests.helpers import TWO_MEN, blotches, save, write

CAPPED = """
import resource, sys
from ipd_cli.commands.app import main
resource.setrlimit(resource.RLIMIT_DATA, (600_000_000, 600_000_000))
main(sys.argv[1:])
"""


def build_under_a_cap(*arguments):
    command = [sys.executable, "-c", CAPPED, "build-dataset", "set", "--people=faces", *arguments]
    threads = {"OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "2"}  # their reserves count too
    return subprocess.run(command, env=threads, capture_output=True, text=True, check=False)


def png_header(path, width, height):
    """A small file that claims a large size."""
    content = bytearray(save(blotches(0), path).read_bytes())
    content[16:24] = struct.pack(">II", width, height)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    Path(path).write_bytes(content)


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_photos_under_a_memory_cap():
    save(Image.new("L", (16320, 12240), 128), "photos/phone.jpg")  # 200 megapixels
    png_header("photos/large.png", 16320, 12240)
    png_header("photos/over.png", 20000, 15000)
    png_header("photos/bomb.png", 60000, 60000)
    save(blotches(1), "photos/crowd.jpg")
    rows = [f"{path.name},5,5,50,50" for path in Path("photos").iterdir()]
    rows += [f"crowd.jpg,{number / 100},6,50,50" for number in range(2000)]
    write("people.csv", "\n".join(["image,x1,y1,x2,y2", *rows]))
    outcome = build_under_a_cap("--images=photos", "--labels=people.csv")
    assert outcome.stderr.splitlines()[1:-1] == [
        "  bomb.png: over the limit of 256 megapixels",
        "  large.png: too large for the memory that is free",
        "  over.png: over the limit of 256 megapixels",
        "  crowd.jpg: over the limit of 2000 people",
    ]
    assert "phone.jpg,16320,12240" in Path("datasets/set/photos.csv").read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_a_huge_file_given_as_labels_is_refused_unread():
    with Path("film.csv").open("wb") as file:
        file.truncate(3 * 10**9)
    assert "over the limit of 1 GB" in build_under_a_cap("--images=.", "--labels=film.csv").stderr


def test_a_crowd_is_ranked_drawn_and_cropped_up_to_the_limit():
    corners = np.random.default_rng(0).uniform(0, (1200, 650), (2001, 2))
    boxes = from_xywh(np.hstack([corners, np.full_like(corners, 20)]))
    predictor = Predictor()
    prediction = predictor(TWO_MEN, boxes[:2000])
    assert sorted(person.index for person in prediction.people) == list(range(2000))
    assert predictor.draw(TWO_MEN, prediction).size == (1280, 720)
    assert len(set(predictor.crop(TWO_MEN, prediction).size)) == 1
    with pytest.raises(PhotoError, match="at most 2000"):
        predictor(TWO_MEN, boxes)
