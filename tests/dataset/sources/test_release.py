import os
import pickle
import shutil
import zipfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image
from scipy.io import savemat

from ipd_cli.dataset.formats.releases import load_pickled_npy
from ipd_cli.dataset.store import read_dataset
from ipd_cli.errors import IpdError
from ipd_cli.media.image import open_photo
from tests.helpers import blotches, bright_box, find_bright, read_csv, save

LEAD, OTHER = [16, 8, 48, 40], [60, 50, 80, 80]
SIDEWAYS = Image.Exif()
SIDEWAYS[ExifTags.Base.Orientation] = 6


def save_pickled(path, value, protocol=3):
    """As old NumPy wrote it, naming `numpy.core`."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with Path(path).open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "|O", "fortran_order": False, "shape": ()}
        )
        file.write(pickle.dumps(np.array(value), protocol).replace(b"numpy._core", b"numpy.core"))


def extended(root, filename, suffix, protocol=3):
    stems = {"label_data": "0936", "unlabel_data": "02891", "val": "2891", "test": "7"}
    rows = [[*OTHER, np.int64(0)], np.array([*LEAD, 1], np.float32)]
    parts = {part: defaultdict(list, {stem + suffix: rows}) for part, stem in stems.items()}
    save_pickled(f"{root}/data/{filename}", parts | {"train": parts["label_data"]}, protocol)
    for seed, stem in enumerate([*stems.values(), "stray"]):
        bright_box(
            f"{root}/images/{stem}.jpg", LEAD, seed=seed, exif=SIDEWAYS if stem == "7" else b""
        )


def struct_array(fields, rows):
    array = np.empty((1, len(rows)), dtype=[(field, object) for field in fields])
    array[0] = rows
    return array


def original(root, images, people_field, height_field, rects, count=2):
    splits = {}
    for offset, split in enumerate(("train", "val", "test")):
        photos = []
        for number in range(count):
            bright_box(f"{root}/{images}/{split}/{number}.jpg", LEAD, seed=100 * offset + number)
            rows = [
                (np.reshape(rects[0], (4, 1)), 2, 1),
                (np.array([rects[1]]), 0, 1),
                (np.empty(0), 0, 1),
            ]
            people = struct_array(("rect", "label", "eventLabel"), rows[: 1 + number % 3])
            photos.append((f"{number}.jpg", 120, 90, people))
        splits[split] = struct_array(("name", "width", height_field, people_field), photos)
    Path(root, "data").mkdir()
    savemat(f"{root}/data/annotations.mat", splits)


def ms(root, **options):
    original(root, "images", "Face", "height", [[32, 24, 32, 32], [70, 65, 20, 30]], **options)


def ncaa(root, **options):
    original(root, "Images", "player", "Height", [[16, 8, 32, 32], [60, 50, 20, 30]], **options)


def built(name):
    dataset = read_dataset(Path("datasets", name))
    for record in dataset.records:
        for lead in record.boxes[record.targets]:
            assert lead.tolist() == find_bright(open_photo(record.path).image)
    return dataset


@pytest.mark.parametrize(
    ("name", "filename", "suffix", "protocol"),
    [("ems", "MSexpand_DSFD.npy", "", 2), ("encaa", "ENCAA.npy", ".jpg", 3)],
)
@pytest.mark.parametrize("place", ["--from", "raw/{}", "raw/{}.zip", "raw/{}/download.zip"])
def test_extended_sets_keep_their_boxes_labels_and_splits(
    ipd, name, filename, suffix, protocol, place
):
    extended("release/top", filename, suffix, protocol)
    place = place.format(name)
    if place.endswith(".zip"):
        shutil.make_archive(place.removesuffix(".zip"), "zip", "release")
    elif place != "--from":
        shutil.copytree("release", place)
    outcome = ipd("build-dataset", name, *(["--from", "release"] if place == "--from" else []))
    dataset = built(name)
    assert {record.name: (record.split, record.targets) for record in dataset.records} == {
        "0936.jpg": ("train", [1]),
        "02891.jpg": ("train", []),
        "2891.jpg": ("val", [1]),
        "7.jpg": ("test", [1]),
    }
    assert dataset.unlabelled()[0].boxes.tolist() == [OTHER, LEAD]
    assert dataset.info.edition == "official"
    assert "counts differ from the paper's" in outcome.err


@pytest.mark.parametrize(("write", "people"), [(ms, "faces"), (ncaa, "bodies")])
def test_original_sets_under_a_name_of_their_own_keep_their_splits(ipd, write, people):
    write("release", count=3)
    ipd("build-dataset", "set", "--from", "release", "--people", people)
    records = built("set").records
    assert len(records) == 9
    assert all(record.name.startswith(record.split) and record.targets == [0] for record in records)
    assert records[2].boxes.tolist() == [LEAD, OTHER]
    assert len(read_csv("datasets/set/skipped.csv")) == 3  # the empty rects


def test_ems_rebuilt_from_ms_is_split_anew_and_marked(ipd, two_people_everywhere):
    ms("release", count=10)
    save(blotches(999), "crawled/train/0.jpg")
    outcome = ipd("build-dataset", "ems", "--from", "release", "--images", "crawled")
    assert built("ems").counts() == {"labelled_train": 9, "unlabelled": 1, "val": 3, "test": 18}
    assert "not the official split" in outcome.out


def test_the_wrong_release_is_refused(ipd):
    ncaa("release")
    assert (
        "boxes of bodies, not faces" in ipd("build-dataset", "ems", "--from", "release", code=1).err
    )


def test_without_the_release_it_says_where_to_get_it_and_what_needs_none(ipd):
    message = ipd("build-dataset", "encaa", code=1).err
    assert all(part in message for part in ("harlanhong", "raw/encaa", "coco-events", "demo"))


def test_a_file_pickled_by_the_authors_opens(shared):
    index = load_pickled_npy(shared / "reference/MSindex.npy")
    assert [len(index[split]) for split in ("train", "val", "test")] == [924, 232, 1154]


@pytest.mark.parametrize(
    ("call", "arguments"), [(os.mkdir, ("ran",)), (np.save, ("ran", 1)), (eval, ("1",))]
)
def test_a_pickle_that_names_any_other_callable_is_refused(call, arguments):
    class Trap:
        def __reduce__(self):
            return call, arguments

    save_pickled("trap.npy", {"test": Trap()})
    with pytest.raises(IpdError, match=f"refused: it names .*{call.__name__}"):
        load_pickled_npy(Path("trap.npy"))
    assert not list(Path().glob("ran*"))


@pytest.mark.parametrize(
    "member", ["../out.txt", "a/../../out.txt", "/out.txt", "..\\out.txt", "C:/out.txt"]
)
def test_an_archive_member_outside_its_folder_is_refused(ipd, member):
    with zipfile.ZipFile("bad.zip", "w") as archive:
        archive.writestr("fine.txt", "")
        archive.writestr(member, "")
    assert "outside its folder" in ipd("build-dataset", "ems", "--from", "bad.zip", code=1).err
    assert not list(Path().rglob("*.txt"))


def test_a_zip_bomb_and_half_a_download_are_refused(ipd):
    with zipfile.ZipFile("bomb.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("zeros", bytes(101_000_000))
    assert "over the limit" in ipd("build-dataset", "ems", "--from", "bomb.zip", code=1).err
    Path("half.zip").write_bytes(Path("bomb.zip").read_bytes()[:1000])
    assert "Download it again" in ipd("build-dataset", "ems", "--from", "half.zip", code=1).err
