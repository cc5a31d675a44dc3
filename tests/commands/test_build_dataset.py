import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from PIL import ExifTags

from ipd_cli.boxes import iou
from ipd_cli.dataset.store import read_dataset
from ipd_cli.media.hashing import sha256_of
from tests.helpers import TWO_FACES, TWO_MEN, blotches, files_in, read_csv, save, write
from tests.site import photo_page, redirect

BUILD = (
    "build-dataset",
    "gala",
    "--images",
    "photos",
    "--labels",
    "people.csv",
    "--people",
    "faces",
)


def shoot(count, split=lambda number: "", more_rows=()):
    rows = ["image,x1,y1,x2,y2,important,split"]
    for number in range(count):
        save(blotches(number), f"photos/{number}.jpg")
        rows += [f"{number}.jpg,{x},5,{x + 30},40,{int(x == 5)},{split(number)}" for x in (5, 60)]
    write("people.csv", "\n".join([*rows, *more_rows]))


def built():
    return {record.name: record for record in read_dataset(Path("datasets/gala")).records}


def reasons():
    return {row["item"]: row["reason"] for row in read_csv("datasets/gala/skipped.csv")}


def test_given_splits_are_kept_and_other_photos_join_the_unlabelled_pool(ipd):
    shoot(4, split=["train", "train", "val", "test"].__getitem__)
    shutil.copy(TWO_MEN, "photos")
    counts = ipd(*BUILD, "--json").json
    assert counts == {"labelled_train": 2, "unlabelled": 1, "val": 1, "test": 1, "skipped": 0}
    records = built()
    assert (records["3.jpg"].split, records["3.jpg"].targets) == ("test", [0])
    assert records["3.jpg"].boxes.tolist() == [[5, 5, 35, 40], [60, 5, 90, 40]]
    assert records["3.jpg"].path.read_bytes() == Path("photos/3.jpg").read_bytes()
    assert records["zidane.jpg"].important is None
    assert iou(TWO_FACES, records["zidane.jpg"].boxes).max(axis=1).min() > 0.5


def test_what_is_bad_is_reported_and_the_rest_is_built(ipd):
    rows = [
        "gone.jpg,0,0,9,9,1,",
        "0.jpg,7,7,7,9,0,",
        "1.jpg,7,7,7,9,1,",
        "2.jpg,500,0,600,9,0,",
        "2.jpg,700,0,800,9,0,",
    ]
    shoot(5, more_rows=rows)
    write("photos/3.jpg", "not a photo")
    save(blotches(9), "photos/landscape.jpg")
    outcome = ipd(*BUILD)
    assert set(built()) == {"0.jpg", "4.jpg"}
    assert reasons() == {
        "gone.jpg": "labelled, but there is no such photo",
        "0.jpg, box [7.0, 7.0, 7.0, 9.0]": "the box is empty or outside the photo",
        "1.jpg": "an important person's box is empty or outside the photo",
        "2.jpg": "its boxes do not fit its 120 x 90 pixels",
        "3.jpg": "not a photo in a known format",
        "landscape.jpg": "nobody was found",
    }
    assert "Skipped 6 items" in outcome.err


def test_a_leak_in_given_splits_is_reported(ipd):
    shoot(2, split=["train", "test"].__getitem__)
    save(blotches(0, (240, 180)), "photos/1.jpg")
    assert "splits leak" in ipd(*BUILD).err
    assert [row["split"] for row in read_csv("datasets/gala/leaks.csv")] == ["train", "test"]


def test_building_again_moves_no_photo_and_keeps_the_earlier_version(ipd):
    shoot(20)
    ipd(*BUILD)
    before = {name: record.split for name, record in built().items()}
    assert "Nothing has changed" in ipd(*BUILD).err
    shoot(40)
    assert ipd(*BUILD, "--json").json["val"] == 6
    assert before.items() < {name: record.split for name, record in built().items()}.items()
    assert len(read_dataset(Path("datasets/gala.old")).records) == 20


def test_a_folder_of_other_files_is_never_used_for_output(ipd):
    shoot(3)
    assert "already holds files" in ipd(*BUILD, "--out", "photos", code=1).err
    assert len(list(Path("photos").iterdir())) == 3


def test_flags_override_the_local_recipe_which_overrides_the_packaged_one(ipd, offline):
    offline()
    write("datasets.toml", "[demo]\nsynthetic = 12\nseed = 1")
    assert "synthetic faces" in ipd("build-dataset", "demo", "--seed", 2).out
    dataset = read_dataset(Path("datasets/demo"))
    assert (len(dataset.records), dataset.info.seed) == (12, 2)


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (BUILD[:-2], 2, "--people faces or --people bodies"),
        ((*BUILD, "--detector", "mtcn"), 2, "no detector mtcn"),
        (BUILD[:2], 2, "--images"),
        ((*BUILD[:3], "nowhere", *BUILD[4:]), 1, "nowhere is not a folder"),
        ((*BUILD[:5], "gone.csv", *BUILD[6:]), 1, "gone.csv: No such file"),
    ],
)
def test_mistakes_are_named(ipd, arguments, code, message):
    shoot(1)
    assert message in ipd(*arguments, code=code).err
    assert not Path("datasets/gala").exists()


def test_a_misspelt_recipe_key_is_named(ipd):
    write("datasets.toml", "[demo]\nsead = 1")
    assert "[demo]: sead: there is no such setting" in ipd("build-dataset", "demo", code=1).err


def test_a_crawl_list_with_labels(ipd, serve, two_people_everywhere):
    pages = {"/a": photo_page(1), "/b": photo_page(2), "/removed": photo_page(3)}
    site = serve(pages | {"/x": redirect("/removed"), "/y": redirect("/removed")})
    rows = ["/a,0.8,0.5,1,train", "/b,,,,", "/gone,,,0,val", "/x,,,,", "/y,,,,"]
    write("urls.csv", "\n".join(["url,x,y,important,split", *(site.url + row for row in rows)]))
    build = "build-dataset", "gala", "--urls", "urls.csv", "--people", "bodies"
    assert "--allow-private-hosts" in ipd(*build, code=1).err

    ipd(*build, "--allow-private-hosts")
    assert {r.source: r.targets for r in built().values()} == {
        f"{site.url}/a": [1],
        f"{site.url}/b": [],
    }
    found = [row["status"][:11] for row in read_csv("datasets/gala/urls.csv")]
    assert found == ["ok", "ok", "HTTP 404", "a dead link", "a dead link"]

    site.visits.clear()
    ipd(*build, "--allow-private-hosts")
    assert (site.visits, two_people_everywhere.photos) == ([], 2)


def test_a_build_that_is_killed_and_run_again_equals_one_left_alone(ipd, serve):
    def note_of(url):
        return f"{sha256_of(url)[:20]}.json"

    site = serve({f"/{number}": photo_page(number, delay=0.05) for number in range(40)})
    rows = [
        f"{site.url}{path},{x},5,{x + 30},40,{int(x == 5)}" for path in site.pages for x in (5, 60)
    ]
    write("urls.csv", "\n".join(["url,x1,y1,x2,y2,important", *rows]))
    build = [
        "build-dataset",
        "gala",
        "--urls",
        "urls.csv",
        "--people",
        "faces",
        "--allow-private-hosts",
    ]
    with subprocess.Popen([sys.executable, "-m", "ipd_cli", *build]) as process:
        while len(site.paths) < 20 and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    assert not Path("datasets/gala").exists()
    done = [path for path in site.pages if Path("raw/downloads", note_of(site.url + path)).exists()]
    ipd(*build)
    assert done
    assert {site.paths.count(path) for path in done} == {1}

    shutil.rmtree("raw")
    ipd(*build, "--out", "alone")
    assert files_in("datasets/gala") == files_in("alone")


def test_labelling_more_of_the_same_photos_grows_val_and_test(ipd):
    shoot(40)
    rows = Path("people.csv").read_text().splitlines()
    write("people.csv", "\n".join(rows[:15] + [row[:-2] + "," for row in rows[15:]]))
    assert ipd(*BUILD, "--json").json["test"] == 1
    assert "split with seed 0" in ipd(*BUILD, "--seed", 5, code=2).err
    write("people.csv", "\n".join(rows))
    assert ipd(*BUILD, "--json").json["test"] == 6


def test_photos_that_a_label_could_mean_stay_out_of_the_unlabelled_pool(ipd):
    shoot(2, more_rows=["twin.jpg,5,5,30,30,0,test"])
    for name in ("a/twin.jpg", "b/twin.jpg"):
        save(blotches(7), f"photos/{name}")
    ipd(*BUILD)
    assert [name for name, why in reasons().items() if "could mean" in why] == [
        "a/twin.jpg",
        "b/twin.jpg",
    ]


def test_a_tiff_with_several_pages_and_exif(ipd):
    shoot(1, more_rows=["scan.tif,5,5,30,30,0,"])
    details = {ExifTags.IFD.Exif: {ExifTags.Base.DateTimeOriginal: "2026:01:01 12:00:00"}}
    save(blotches(5), "photos/scan.tif", append_images=[blotches(6)], tiffinfo=details)
    ipd(*BUILD)
    assert "scan.tif" in built()


def test_a_name_that_a_table_would_change_is_reported(ipd):
    shoot(1)
    shutil.copy(TWO_MEN, "photos/ spaced.jpg")
    ipd(*BUILD)
    assert "rename it" in reasons()[" spaced.jpg"]
