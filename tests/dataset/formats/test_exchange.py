"""COCO and YOLO, out and in."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from pycocotools.coco import COCO

from ipd_cli.dataset.formats import WRITERS, read_labels
from ipd_cli.dataset.store import read_dataset
from ipd_cli.errors import IpdError
from tests.helpers import blotches, save, with_ultralytics, write


def contents(dataset):
    return {
        r.sha256: (r.boxes.tolist(), r.important is not None, r.targets, r.split)
        for r in dataset.records
    }


@pytest.mark.parametrize(("form", "index"), [("coco", "annotations.json"), ("yolo", "data.yaml")])
def test_export_then_import_gives_the_same_dataset(ipd, demo, form, index):
    records = [replace(record, boxes=(record.boxes * 0.997).round(2)) for record in demo.records]
    records[1] = replace(records[1], name=records[0].name.replace(".jpg", ".jpeg"))
    records[1] = replace(records[1], split=records[0].split)
    original = replace(demo, records=records)
    WRITERS[form](original, Path("export"))
    ipd("build-dataset", "again", "--labels", f"export/{index}", "--people", "faces")
    assert contents(read_dataset(Path("datasets/again"))) == contents(original)


def test_pycocotools_opens_ours(ipd, demo):
    ipd("export", demo.folder)
    coco = COCO("exports/demo-coco/annotations.json")
    first = coco.loadAnns(coco.getAnnIds(imgIds=[1], iscrowd=False, areaRng=[1, 1e9]))
    x1, y1, x2, y2 = demo.records[0].boxes[0]
    assert (len(first), first[0]["bbox"]) == (
        len(demo.records[0].boxes),
        [x1, y1, x2 - x1, y2 - y1],
    )
    assert Path("exports/demo-coco/images", coco.imgs[1]["file_name"]).is_file()


def test_ultralytics_opens_ours(ipd, demo):
    ipd("export", demo.folder, "--format", "yolo")
    script = """
import sys
from ultralytics.data import YOLODataset, utils
utils.check_font = lambda _: None  # it would download one
data = utils.check_det_dataset(sys.argv[1], False)
classes = [label["cls"] for label in YOLODataset(data["val"], data=data, augment=False).labels]
print(sum(map(len, classes)), int(sum(one.sum() for one in classes)))
"""
    found = with_ultralytics(script, Path("exports/demo-yolo/data.yaml").resolve()).split()[-2:]
    val = demo.labelled("val")
    expected = sum(len(r.boxes) for r in val), sum(len(r.targets) for r in val)
    assert tuple(map(int, found)) == expected


def coco_file(annotations, categories=("person", "car"), size=(120, 90)):
    values = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": size[0], "height": size[1]}],
        "categories": [{"id": number, "name": name} for number, name in enumerate(categories)],
        "annotations": [
            {"image_id": 1, "category_id": 0, "bbox": [10 + n, 20, 30, 40]} | annotation
            for n, annotation in enumerate(annotations)
        ],
    }
    return write("coco.json", json.dumps(values))


@pytest.mark.parametrize(
    ("annotations", "categories", "important"),
    [
        ([{"attributes": {"important": v}} for v in ("false", "true")], ["person"], [False, True]),
        ([{"attributes": {"important": True}}, {}], ["guest"], [True, False]),
        ([{}, {"attributes": {"Important": 1}}], ["person"], [False, True]),
        (
            [{}, {}, {"category_id": 1, "bbox": [10, 20, 30, 40]}],
            ["person", "key face"],
            [True, False],
        ),
        ([{}, {"category_id": 1}], ["non-important", "important"], [False, True]),
        ([{}, {}, {"category_id": 1}, {"iscrowd": 1}], ["person", "key"], None),
        ([{}, {}, {"category_id": 1}], ["person", "face"], None),
    ],
)
def test_coco_as_other_tools_write_it(annotations, categories, important):
    label = read_labels(coco_file(annotations, categories), "bodies").photos["a.jpg"]
    assert label.boxes.tolist() == [[10, 20, 40, 60], [11, 20, 41, 60]]
    assert (label.important is not None and label.important.tolist()) == (important or False)


def test_coco_faults_are_named():
    with pytest.raises(IpdError, match="none of its classes is clearly people"):
        read_labels(coco_file([{}, {"category_id": 1}], ["cat", "dog"]), "bodies")
    with pytest.raises(IpdError, match=r"annotations\.0\.bbox"):
        read_labels(coco_file([{"bbox": [1, 2, 3]}]), "bodies")


def test_coco_boxes_follow_a_resized_photo_but_not_a_cropped_one(ipd):
    save(blotches(0), "images/a.jpg")
    build = "build-dataset", "set", "--people", "bodies", "--labels"
    ipd(*build, coco_file([{}], size=(240, 180)))
    assert read_dataset(Path("datasets/set")).records[0].boxes.tolist() == [[5, 10, 20, 30]]
    assert "was labelled at 120 x 120" in ipd(*build, coco_file([{}], size=(120, 120)), code=1).err


def test_yolo_as_roboflow_writes_it():
    write(
        "set/data.yaml", "train: ../train/images\nval: ../valid/images\nnames: [important, person]"
    )
    for name, rows in {
        "train/a": "0 .5 .5 .2 .2\r\n1 .2 .2 .1 .1\r\n\r\n",
        "valid/b": "1 60 45 9 9",
    }.items():
        save(blotches(0), f"set/{name.replace('/', '/images/')}.jpg")
        write(f"set/{name.replace('/', '/labels/')}.txt", rows)
    bad, good = read_labels(Path("set/data.yaml"), "bodies").photos.values()
    assert (good.important.tolist(), good.split) == ([True, False], "train")
    assert "should be fractions" in bad.reason


def test_a_file_of_important_people_alone_leaves_the_others_to_the_detector():
    assert read_labels(coco_file([{}], ["important"]), "bodies").photos["a.jpg"].leads_only


def test_coco_boxes_that_are_corners_are_caught():
    with pytest.raises(IpdError, match="as if it were x1, y1, x2, y2"):
        read_labels(coco_file([{"bbox": [10, 20, 30, 40]}, {"bbox": [70, 20, 99, 60]}]), "bodies")


def test_a_guess_at_the_classes_is_spoken(caplog):
    read_labels(coco_file([{}], ["ball", "important"]), "bodies")
    assert "taking 'ball' as people, 'important' as important" in caplog.text
