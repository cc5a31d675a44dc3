import io
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms

from ipd_cli import Predictor
from ipd_cli.inference.prediction import Prediction
from ipd_cli.media.video import read_frames
from ipd_cli.render.draw import GOLD
from ipd_cli.utils.cache import cache_folder
from tests.helpers import (
    STREET,
    TWO_FACES,
    TWO_MEN,
    blotches,
    files_in,
    read_csv,
    save,
    shown_files,
    write,
    write_video,
)


def test_a_photo_gets_a_table_and_a_picture(ipd):
    outcome = ipd("annotate", TWO_MEN)
    assert "2 people, two stand out" in outcome.out
    assert "1 lead" in outcome.out
    assert Image.open("annotated/zidane.jpg").size == (1280, 720)


def test_json_has_the_documented_keys_and_needs_no_network_once_cached(ipd, offline):
    first = ipd("annotate", TWO_MEN, "--json", "--out", "first").json
    offline()
    shutil.rmtree(cache_folder() / "results")
    result = ipd("annotate", TWO_MEN, "--json").json
    assert result == first
    assert list(result) == [
        "image",
        "width",
        "height",
        "kind",
        "has_subject",
        "confidence",
        "people",
        "focus",
    ]
    lead, other, *_ = result["people"]
    assert list(lead) == ["box", "score", "important", "index", "face", "body"]
    assert lead["important"]
    assert 0 < other["score"] < lead["score"] < 1


def test_it_says_when_nobody_is_found(ipd):
    wall = save(Image.new("RGB", (9, 300)), "wall.png")
    outcome = ipd("annotate", wall)
    assert "no faces found" in outcome.out
    assert "--people bodies" not in outcome.err  # which would find the same people
    assert "--people bodies" in ipd("annotate", wall, "--detector", "mtcnn").err


def test_a_bad_file_is_reported_after_the_rest_is_done(ipd):
    bad, good = ipd("annotate", write("[red]a.jpg", ""), TWO_MEN, "--json", code=1).lines
    assert bad == {"image": "[red]a.jpg", "error": "the file is empty"}
    assert good["has_subject"]


def test_the_original_is_never_overwritten(ipd):
    original = save(blotches(0), "a.jpg").read_bytes()
    ipd("annotate", "a.jpg", "--out", ".")
    assert Path("a-2.jpg").is_file()
    assert Path("a.jpg").read_bytes() == original


def test_a_messy_folder_is_processed_to_the_end(ipd):
    write("shoot/empty.jpg", "")
    write("shoot/text.jpg", "hello")
    write("shoot/notes.txt", "hello")
    Path("shoot/truncated.jpg").write_bytes(TWO_MEN.read_bytes()[:20_000])
    save(Image.new("RGB", (200, 100), "teal"), "shoot/wall.jpg")
    for name in ("shoot/z/a.jpg", "shoot/z/a.png", "shoot/z/z/a.jpg"):
        save(Image.open(TWO_MEN), name)

    outcome = ipd("annotate", "shoot", "--json", code=1)
    empty, text, truncated, wall, *good = outcome.lines
    assert (empty["error"], text["error"]) == ("the file is empty", "not a photo in a known format")
    assert "damaged" in truncated["error"]
    assert (wall["people"], wall["has_subject"]) == ([], False)
    assert [photo["has_subject"] for photo in good] == [True] * 3
    assert "Failed: 3; No faces found: 1" in outcome.err
    assert "Neither photo nor video (.txt): 1" in outcome.err
    pictures = {path.as_posix() for path in files_in("annotated") if path.suffix == ".jpg"}
    assert pictures == {"wall.jpg", "z/a.jpg", "z/a.png.jpg", "z/z/a.jpg"}
    assert Path("annotated/results.jsonl").read_text() == outcome.out
    rows = read_csv("annotated/results.csv")
    assert len(rows) == 4 + sum(len(photo["people"]) for photo in good)
    assert (rows[4]["rank"], rows[4]["important"], float(rows[4]["x1"])) == (
        "1",
        "1",
        good[0]["people"][0]["box"][0],
    )


def test_only_results_of_the_same_photo_model_and_options_are_reused(ipd, monkeypatch, empty_cache):
    def counted(*arguments, original=Prediction.of):
        ranked.append(1)
        return original(*arguments)

    ranked = []
    monkeypatch.setattr(Prediction, "of", counted)
    annotate = "annotate", shutil.copy(TWO_MEN, "a.jpg"), "--json"
    first, before = ipd(*annotate).json, shown_files("annotated")
    Path("annotated/a.jpg").unlink()
    assert (ipd(*annotate).json, shown_files("annotated"), len(ranked)) == (first, before, 1)

    boxes = write("b.csv", "image,x1,y1,x2,y2\na.jpg,5,5,50,50")
    assert "--people faces" in ipd(*annotate, "--boxes", boxes, code=2).err
    assert len(ipd(*annotate, "--boxes", boxes, "--people", "faces").json["people"]) == 1
    assert ipd(*annotate, "--boxes", boxes, "--people", "bodies").json["kind"] == "bodies"
    shutil.copy(STREET, "a.jpg")
    assert (ipd(*annotate).json["height"], len(ranked)) == (1080, 4)
    assert set(before.values()) < set(files_in("annotated").values())  # nothing was lost


def test_pictures_are_screen_sized_and_crops_full_resolution_with_colours_and_no_gps(ipd):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitudeRef] = "N"
    save(Image.open(TWO_MEN).resize((5120, 2880)), "big.jpg", exif=exif, icc_profile=profile)
    ipd("annotate", "big.jpg", "--crop", "4:5")
    picture, crop = Image.open("annotated/big.jpg"), Image.open("annotated/crops/4x5/big.jpg")
    assert picture.size == (2048, 1152)
    assert crop.height > 2048
    assert crop.width / crop.height == pytest.approx(0.8, abs=0.001)
    for image in (picture, crop):
        assert (image.info["icc_profile"], dict(image.getexif())) == (profile, {})


def test_no_draw_writes_results_alone(ipd):
    ipd("annotate", TWO_MEN, "--no-draw")
    assert {path.name for path in Path("annotated").glob("[!.]*")} == {
        "results.csv",
        "results.jsonl",
    }


@pytest.mark.parametrize("ratio", ["square", "1:0", "-1:1", "1:2:3"])
def test_a_bad_ratio_is_wrong_usage(ipd, ratio):
    assert "width:height" in ipd("annotate", TWO_MEN, "--crop", ratio, code=2).err


def test_a_video_gets_a_record_per_sample_and_an_annotated_copy(ipd):
    write_video("clip.avi", [Image.open(TWO_MEN).resize((640, 360))] * 12)
    records = ipd("annotate", "clip.avi", "--json").lines
    assert [(record["time"], record["has_subject"]) for record in records] == [
        (0, True),
        (0.5, True),
        (1, True),
    ]
    frames = list(read_frames(Path("annotated/clip.avi.mp4"), every=0.01))
    assert (len(frames), frames[-1].time) == (12, pytest.approx(1.1))
    assert all((abs(np.asarray(f.image, int) - GOLD).max(axis=2) < 40).sum() > 200 for f in frames)
    again = ipd("annotate", "clip.avi", "--json", "--report")
    assert again.lines == records
    assert "not to videos" in again.err


@pytest.mark.parametrize(
    "listing", ["a b.jpg\n\nc.jpg\n", "\ufeffa b.jpg\r\nc.jpg", "a b.jpg\0c.jpg\0"]
)
def test_paths_come_from_stdin(ipd, monkeypatch, listing):
    for name in ("a b.jpg", "c.jpg"):
        save(blotches(0), name)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(listing.encode())))
    assert [line["image"] for line in ipd("annotate", "-", "--json").lines] == ["a b.jpg", "c.jpg"]


def test_corrected_leads_are_kept_only_when_asked(ipd):
    model = Predictor()(TWO_MEN, TWO_FACES).people
    rows = [f"zidane.jpg,{str(p.box)[1:-1]},{int(p is model[1])}" for p in model]
    labels = write("fixed.csv", "\n".join(["image,x1,y1,x2,y2,important", *rows]))
    annotate = "annotate", TWO_MEN, "--boxes", labels, "--people=faces", "--crop=1:3", "--json"
    assert ipd(*annotate).json["people"][0]["box"] == list(model[0].box)
    outcome = ipd(*annotate, "--keep-leads")
    assert [(p["box"], p["important"]) for p in outcome.json["people"]] == [
        (list(model[1].box), True),
        (list(model[0].box), False),
    ]
    assert read_csv("annotated/results.csv")[0]["crop"] == "crops/1x3/zidane.jpg"


@pytest.mark.parametrize(("row", "leads"), [("0.48,0.47,1", 1), (",,0", 0)])
def test_kept_leads_may_be_points_on_detected_people_or_nobody(ipd, row, leads):
    labels = write("fixed.csv", f"image,x,y,important\nzidane.jpg,{row}")
    found = ipd("annotate", TWO_MEN, "--boxes", labels, "--people=faces", "--keep-leads", "--json")
    people = found.json["people"]
    assert len(people) > 1
    assert [person["box"][0] < 640 for person in people if person["important"]] == [True] * leads


def test_a_photo_on_stdin_is_no_list(ipd, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(TWO_MEN.read_bytes())))
    assert "not a photo" in ipd("annotate", "-", code=2).err


def test_a_missing_file_does_not_move_the_others_pictures(ipd):
    ipd("annotate", save(blotches(0), "shoot/a.jpg"), "gone/b.jpg", code=1)
    assert Path("annotated/a.jpg").is_file()
