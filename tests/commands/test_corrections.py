"""Labels that people make by hand land on the right person, or on nobody with a message."""

import re
import shutil
from pathlib import Path

import pytest
from PIL import Image, ImageEnhance

from ipd_cli.dataset.store import read_dataset
from tests.helpers import STREET, TWO_MEN, blotches, read_csv, save, trimmed, write

BUILD = "build-dataset", "set", "--images", "shoot", "--labels", "a.csv", "--people", "faces"
KEEP = "annotate", "shoot", "--boxes", "a.csv", "--people", "faces", "--keep-leads", "--json"
TRIMS = [(0.01, 0.01, 0.01, 0.01), (0.02, 0.02, 0, 0), (0, 0, 0, 0.02)]


def stamp_from_the_gallery(ipd, photo):
    Path("shoot").mkdir()
    shutil.copy(photo, "shoot/a.jpg")
    ipd("annotate", "shoot", "--report", "--no-draw")
    return re.search('"stamp": "(.*?)"', Path("annotated/report.html").read_text("utf-8"))[1]


@pytest.mark.parametrize("from_the_gallery", [True, False])
def test_a_drawn_lead_is_kept_when_the_file_has_nobody_else(ipd, from_the_gallery):
    stamp = stamp_from_the_gallery(ipd, TWO_MEN) if from_the_gallery else ""
    save(Image.open(TWO_MEN), "shoot/a.jpg")
    write("a.csv", f"image,x1,y1,x2,y2,important,stamp\na.jpg,20,20,90,90,1,{stamp}")
    people = ipd(*KEEP).json["people"]
    assert [person["box"] for person in people if person["important"]] == [[20, 20, 90, 90]]
    assert len(people) == (1 if from_the_gallery else 3)
    ipd(*BUILD)
    (record,) = read_dataset(Path("datasets/set")).records
    assert record.boxes[record.targets].tolist() == [[20, 20, 90, 90]]


@pytest.mark.parametrize("photo", [TWO_MEN, STREET], ids=lambda path: path.stem)
def test_corrections_follow_a_retouched_photo_but_not_a_trimmed_one(ipd, photo):
    stamp, image = stamp_from_the_gallery(ipd, photo), Image.open(photo)
    rows = [f"a.jpg,{box},{stamp}" for box in ("20,20,90,90,1", "200,20,290,90,0")]
    write("a.csv", "\n".join(["image,x1,y1,x2,y2,important,stamp", *rows]))
    save(ImageEnhance.Contrast(image.convert("L")).enhance(1.3).reduce(2), "shoot/a.jpg")
    assert ipd(*KEEP).json["people"][0]["box"] == [10, 10, 45, 45]
    for trim in TRIMS:
        save(trimmed(image, *trim), "shoot/a.jpg")
        assert "another crop" in ipd(*KEEP, code=1).json["error"]


@pytest.mark.parametrize("trim", TRIMS)
def test_building_again_does_not_lay_old_boxes_on_a_trimmed_photo(ipd, trim):
    save(Image.open(STREET), "shoot/a.jpg")
    write("a.csv", "image,x1,y1,x2,y2,important\na.jpg,20,20,90,90,1\na.jpg,200,20,290,90,0")
    ipd(*BUILD)
    Path("shoot/a.jpg").unlink()
    save(trimmed(Image.open(STREET), *trim), "shoot/a.jpg")
    assert "shows something else" in ipd(*BUILD, code=1).err


def test_a_misspelt_name_on_a_leads_row_does_not_leave_their_photo_without_a_lead(ipd):
    for seed, name in enumerate(("toast", "cake")):
        save(blotches(seed), f"shoot/{name}.jpg")
    rows = "toast,5,5,30,30,0", "toats,50,5,80,30,1", "cake,5,5,30,30,0", "cake,50,5,80,30,1"
    write("a.csv", "\n".join(["image,x1,y1,x2,y2,important", *rows]))
    ipd(*BUILD)
    assert [record.name for record in read_dataset(Path("datasets/set")).records] == ["cake.jpg"]
    assert {row["item"] for row in read_csv("datasets/set/skipped.csv")} == {"toats", "toast"}


def test_annotate_says_which_boxes_it_does_not_use(ipd):
    save(blotches(0), "shoot/a.jpg")
    write("a.csv", "image,x1,y1,x2,y2\na.jpg,5,5,30,30\n,50,5,80,30\nb.jpg,5,5,30,30")
    error = ipd(*KEEP[:-2]).err
    assert "1 of the 2 photos in a.csv, such as b.jpg" in error
    assert "a.csv, line 3" in error
    assert "none to keep" in ipd(*KEEP, code=1).err
