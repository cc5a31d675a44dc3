"""Exports as CVAT, Label Studio, Roboflow and ultralytics lay them out, of the same people."""

import json
from pathlib import Path

import pytest

from ipd_cli.dataset.store import read_dataset
from tests.helpers import blotches, read_csv, save, sideways, write

LEAD, OTHER = [12, 18, 48, 54], [72, 9, 96, 45]  # in a photo of 120 x 90
ROWS = "1 0.25 0.4 0.3 0.4\n0 0.7 0.3 0.2 0.4\n"
NAMES = "names: [face, important]\n"
PHOTO = object()


def coco(name, categories=("face", "important"), size=(120, 90), each=(), **top):
    rects = {len(categories) - 1: [12, 18, 36, 36], len(categories) - 2: [72, 9, 24, 36]}
    values = {
        "images": [{"id": 0, "file_name": name, "width": size[0], "height": size[1]}],
        "categories": [
            {"id": number, "name": category, "supercategory": categories[0] if number else "none"}
            for number, category in enumerate(categories)
        ],
        "annotations": [
            {"image_id": 0, "category_id": category, "bbox": rect, **dict(each)}
            for category, rect in rects.items()
        ],
    }
    return json.dumps(values | top)


def yolo(index, rows=ROWS, **more):
    return {
        "data.yaml": index + NAMES,
        "images/train/a.jpg": PHOTO,
        "labels/train/a.txt": rows,
        **more,
    }


LABEL_STUDIO = {"contributor": "Label Studio"}
EXPORTS = {
    "CVAT's data/ prefix": yolo("path: .\ntrain: t.txt\n", **{"t.txt": "data/images/train/a.jpg"}),
    "CVAT's default subset": yolo("default: images/train\n"),
    "CVAT's tracks": yolo("train: images/train\n", ROWS.replace("\n", " 17\n")),
    "CVAT's YOLO 1.1": {
        "obj.data": "classes = 2\ntrain = data/train.txt\nnames = data/obj.names\nbackup = backup/",
        "obj.names": "face\nimportant\n",
        "train.txt": "data/obj_train_data/a.jpg",
        "obj_train_data/a.jpg": PHOTO,
        "obj_train_data/a.txt": ROWS,
    },
    "CVAT's COCO with masks": {
        "annotations/instances_default.json": coco(
            "a.jpg", each={"iscrowd": 1, "attributes": {"occluded": False}}
        ),
        "images/default/a.jpg": PHOTO,
    },
    "Label Studio's YOLO": {
        "classes.txt": "face\nimportant\n",
        "notes.json": "{}",
        "images/0a1b2c3d-a.jpg": PHOTO,
        "labels/0a1b2c3d-a.txt": ROWS,
    },
    "Roboflow's parent": {
        "_annotations.coco.json": coco("a.jpg", ("people", "guest", "important")),
        "a.jpg": PHOTO,
    },
    "Roboflow's client": {
        "data.yaml": "train: /content/Gala-1/train/images\ntest: ../test/images\n" + NAMES,
        "train/images/a.jpg": PHOTO,
        "train/labels/a.txt": ROWS,
    },
    "polygons": yolo("train: images/train\n", "1 .1 .2 .4 .2 .3 .6\n0 .6 .1 .8 .1 .8 .5 .6 .5"),
    "poses": yolo(
        "train: images/train\nkpt_shape: [2, 3]\n", ROWS.replace("\n", " .9 .9 2 0 0 0\n")
    ),
    "Windows paths": yolo("path: C:\\sets\\gala\ntrain: images\\train\n"),
    "photos elsewhere": {
        "data.yaml": "train: [../other/images]\n" + NAMES,
        "../other/images/a.jpg": PHOTO,
        "../other/labels/a.txt": ROWS,
    },
}


def lay_out(files):
    Path("export").mkdir()
    for seed, (name, content) in enumerate(files.items()):
        if content is PHOTO:
            save(blotches(seed), Path("export", name))
        else:
            write(Path("export", name), content)
    return Path("export", next(iter(files)))


def build(ipd, labels, *flags, code=0):
    outcome = ipd("build-dataset", "set", "--labels", labels, "--people=faces", *flags, code=code)
    return outcome.err if code else read_dataset(Path("datasets/set")).records


def assert_right(record):
    assert (record.boxes.tolist(), record.targets) == ([LEAD, OTHER], [0])


@pytest.mark.parametrize("name", EXPORTS)
@pytest.mark.parametrize("by_folder", [False, True])
def test_every_layout_gives_the_people_as_drawn(ipd, name, by_folder):
    file = lay_out(EXPORTS[name])
    (record,) = build(ipd, "export" if by_folder else file)
    assert_right(record)


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_without_its_photos_goes_with_the_originals(ipd, name):
    file = lay_out({path: text for path, text in EXPORTS[name].items() if text is not PHOTO})
    save(blotches(0), "originals/a.jpg")
    (record,) = build(ipd, file, "--images", "originals")
    assert_right(record)


@pytest.mark.parametrize("tool", ["CVAT YOLO", "CVAT COCO", "Roboflow COCO"])
def test_splits_go_by_any_of_their_names(ipd, tool):
    files, parts = {}, ("Train", "Validation", "Test")
    for part in parts:
        files |= {
            "CVAT YOLO": {
                "data.yaml": NAMES + "".join(f"{p}: images/{p}\n" for p in parts),
                f"images/{part}/a.jpg": PHOTO,
                f"labels/{part}/a.txt": ROWS,
            },
            "CVAT COCO": {
                f"annotations/instances_{part}.json": coco("a.jpg"),
                f"images/{part}/a.jpg": PHOTO,
            },
            "Roboflow COCO": {
                f"{part}/_annotations.coco.json": coco("a.jpg"),
                f"{part}/a.jpg": PHOTO,
            },
        }[tool]
    lay_out(files)
    splits = {record.name: record.split for record in build(ipd, "export")}
    assert splits == {"Train/a.jpg": "train", "Validation/a.jpg": "val", "Test/a.jpg": "test"}


def test_an_export_with_only_train_is_split(ipd):
    files = yolo("train: images/train\n")
    for number in range(19):
        files |= {f"images/train/{number}.jpg": PHOTO, f"labels/train/{number}.txt": ROWS}
    assert [record.split for record in build(ipd, lay_out(files))].count("val") == 3


@pytest.mark.parametrize("size", [(90, 120), (120, 90)], ids=["as stored", "upright"])
def test_label_studios_boxes_are_on_the_upright_photo(ipd, size):
    file = lay_out({"result.json": coco("images/a.jpg", size=size, info=LABEL_STUDIO)})
    sideways(blotches(0), "export/images/a.jpg")
    assert_right(*build(ipd, file))


@pytest.mark.parametrize(
    ("rows", "message"),
    [("", "leads to no labels"), ("5 .5 .5 .1 .1", "there is no class 5"), ("1 .5", "each line")],
)
def test_labels_of_which_nothing_can_be_used_are_an_error(
    ipd, two_people_everywhere, rows, message
):
    file = lay_out(yolo("train: images/train\n", rows, **{"images/train/unlabelled.jpg": PHOTO}))
    assert message in build(ipd, file, code=1)


def test_label_files_that_go_unused_are_reported(ipd):
    more = {"labels/train/gone.txt": ROWS, "labels/val/b.txt": ROWS, "images/val/b.jpg": PHOTO}
    build(ipd, lay_out(yolo("train: images/train\n", **more)))
    reasons = {row["item"]: row["reason"] for row in read_csv("datasets/set/skipped.csv")}
    assert "no such photo" in reasons["train/gone"]
    assert "no part of" in reasons[str(Path("export/labels/val/b.txt"))]


@pytest.mark.parametrize(("name", "text"), [("a.json", '[{"data": {}}]'), ("a.xml", "<a/>")])
def test_a_tools_own_format_is_told_which_to_export(ipd, name, text):
    assert "COCO or YOLO" in build(ipd, write(name, text), code=1)


@pytest.mark.parametrize(
    "files",
    [
        {"train_set.json": coco("a.jpg"), "test_set.json": coco("b.jpg")},
        {"annotations/instances_Test.json": coco("b.jpg")},
        {"classes.txt": "face\nimportant", "labels/train/a.txt": ROWS, "labels/test/b.txt": ROWS},
    ],
)
def test_a_test_split_stays_one_however_the_export_names_it(ipd, files):
    places = ("train/a", "test/b") if "classes.txt" in files else ("a", "b")
    lay_out(files | {f"images/{place}.jpg": PHOTO for place in places})
    assert [record.split for record in build(ipd, "export") if "b" in record.name] == ["test"]


@pytest.mark.parametrize(
    ("files", "unused"),
    [
        (yolo("train: images/train\n", **{"test/b.jpg": PHOTO, "test/b.txt": ROWS}), "b.txt"),
        (EXPORTS["CVAT's COCO with masks"] | {"annotations/test.json": coco("b")}, "test.json"),
    ],
)
def test_label_files_of_an_export_that_are_not_read_are_listed(ipd, files, unused):
    lay_out(files | {"notes.txt": "2 photos"})
    build(ipd, "export")
    assert [Path(row["item"]).name for row in read_csv("datasets/set/skipped.csv")] == [unused]


def test_leads_who_are_boxed_in_both_classes_are_one_person_each(ipd):
    twice = ROWS + "0 0.26 0.41 0.3 0.39\n"
    second = {"images/train/b.jpg": PHOTO, "labels/train/b.TXT": twice}
    lay_out(yolo("train: images/train\n", twice, **second))
    first, second = build(ipd, "export")
    assert_right(first)
    assert_right(second)
