import shutil
from pathlib import Path

import pytest
from PIL import Image, PngImagePlugin

from ipd_cli import Prediction, Predictor
from tests.helpers import STREET, TWO_MEN, exiftool, files_in, read_csv, save, write

CREDITS = {
    "EXIF:Artist": "Zoë Łukasz",
    "EXIF:Copyright": "© Studio <&>",
    "EXIF:ImageDescription": "The winner",
    "EXIF:DateTimeOriginal": "2026:05:01 10:00:00",
    "XMP:Creator": "Zoë Łukasz",
    "XMP:Rights": "© Studio <&>",
    "XMP:Description": "The winner",
}
IPTC = {"IPTC:CodedCharacterSet": "UTF8", "IPTC:By-line": "Zoë", "IPTC:CopyrightNotice": "Studio"}
SECRETS = "-GPSLatitude=1", "-XMP:GPSLatitude=1", "-SerialNumber=9Q9", "-XMP-aux:SerialNumber=9Q9"


def test_each_crop_has_a_folder_a_rectangle_and_its_exact_size(ipd):
    outcome = ipd("annotate", TWO_MEN, "--crop", "9:16", "--crop", "1080x1350", "--json")
    prediction, crops = Prediction.from_dict(outcome.json), outcome.json["crops"]
    assert crops["9:16"] == list(prediction.crop_box(9 / 16))
    assert Image.open("annotated/crops/9x16/zidane.jpg").size == (405, 720)
    assert Image.open("annotated/crops/1080x1350/zidane.jpg").size == (1080, 1350)
    assert "Crops that were enlarged: 1" in outcome.err
    assert "9:16" in outcome.json["split_pair"]
    row = read_csv("annotated/results.csv")[0]
    assert (row["crop"], float(row["focus_x"])) == ("crops/9x16/zidane.jpg", prediction.focus[0])
    assert [int(row[f"crop_1080x1350_{c}"]) for c in ("x1", "y1", "x2", "y2")] == crops["1080x1350"]


def test_a_prediction_on_a_small_copy_crops_the_master():
    master = Image.open(TWO_MEN)
    prediction = Predictor()(master.reduce(3))
    assert Predictor.crop(master, prediction, 4 / 5).size == (576, 720)
    small, large = prediction.crop_box(0.8, "head"), prediction.crop_box(0.8, "head", master.size)
    assert large == pytest.approx([3 * side for side in small], abs=12)


def test_a_corrected_crop_takes_the_name_but_another_photos_does_not(ipd):
    crop = Path("annotated/crops/1x1/a.jpg")
    annotate = "annotate", shutil.copy(TWO_MEN, "a.jpg"), "--crop=1:1", "--no-draw"
    ipd(*annotate)
    wide = crop.read_bytes()
    lead = write("lead.csv", "image,x1,y1,x2,y2,important\na.jpg,50,250,180,440,1")
    ipd(*annotate, "--boxes", lead, "--people=faces", "--keep-leads")
    assert list(crop.parent.iterdir()) == [crop]
    assert Path("annotated/earlier/crops/1x1/a.jpg").read_bytes() == wide != crop.read_bytes()
    assert "old ones in earlier/: 1" in ipd(*annotate).err
    assert (crop.read_bytes(), len(files_in("annotated/earlier/crops"))) == (wide, 2)
    ipd("annotate", save(Image.open(STREET), "other/a.jpg"), *annotate[2:])
    assert (crop.read_bytes(), crop.with_stem("a-2").is_file()) == (wide, True)
    assert len(ipd("annotate", "**/*.jpg", "--no-draw", "--json").lines) == 2


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
def test_a_crop_keeps_its_credits_and_loses_position_and_serial_number(ipd, suffix):
    photo = save(Image.open(TWO_MEN).reduce(4), f"a{suffix}")
    credits = CREDITS | (IPTC if suffix == ".jpg" else {})
    exiftool(photo, *(f"-{tag}={text}" for tag, text in credits.items()), *SECRETS)
    ipd("annotate", photo, "--crop=1:1", "--no-draw")
    (crop,) = Path("annotated/crops/1x1").iterdir()
    tags = exiftool(crop, "-json", "-G")
    assert {tag: tags.get(tag) for tag in credits} == credits
    assert not [tag for tag in tags if "GPS" in tag or "Serial" in tag or "Thumbnail" in tag]


def test_credits_in_a_sidecar_count_and_a_damaged_one_does_no_harm(ipd):
    annotate = "annotate", shutil.copy(TWO_MEN, "a.jpg"), "--crop=1:1", "--no-draw"
    write("a.jpg.xmp", "<x:xmpmeta")
    ipd(*annotate)
    exiftool("a.xmp", "-Rights=Mine", "-GPSLatitude=1")
    ipd(*annotate)
    tags = exiftool("annotated/crops/1x1/a.jpg", "-json")
    assert (tags["Rights"], "GPSLatitude" in tags) == ("Mine", False)


def test_credits_as_png_and_windows_write_them(ipd):
    texts = PngImagePlugin.PngInfo()
    texts.add_text("Copyright", "Łukasz")
    photo = save(Image.open(TWO_MEN).reduce(4), "a.png", pnginfo=texts)
    exiftool(photo, "-XPAuthor=Zoë")
    ipd("annotate", photo, "--crop=1:1", "--no-draw")
    tags = exiftool("annotated/crops/1x1/a.png.jpg", "-json")
    assert (tags["Copyright"], tags["XPAuthor"]) == ("Łukasz", "Zoë")
