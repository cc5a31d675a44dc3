"""Whatever the names and boxes, each format gives back what was written."""

import csv
import tempfile
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from ipd_cli.dataset.formats import WRITERS, read_labels
from ipd_cli.dataset.formats.url_list import read_url_list
from ipd_cli.dataset.labels import upright_boxes
from ipd_cli.media.image import as_photo
from tests.helpers import boxes_within

SIZE = 4000, 3000
names = st.sampled_from(["0012", "NA", "Zoë (1).JPG", "1e5", "a, b; c.jpg", 'the "one".png']) | (
    st.from_regex(r"[a-z0-9é][a-z0-9 é,;#%&()'.-]{0,8}\.jpg", fullmatch=True)
)


@st.composite
def people(draw):
    """At least one is not important, and one box is too large for a fraction."""
    boxes = np.vstack([np.unique(draw(boxes_within(SIZE)), axis=0) * 0.75, [10, 10, 90, 90]])
    flags = st.lists(st.booleans(), min_size=len(boxes) - 1, max_size=len(boxes) - 1)
    return boxes, np.array([*draw(flags), False])


@st.composite
def spreadsheets(draw):
    """A function that saves rows in one of the ways that people do."""
    delimiter = draw(st.sampled_from(",;\t"))
    point = draw(st.sampled_from(".," if delimiter == ";" else "."))
    no_yes = draw(st.sampled_from([("0", "1"), ("FALSE", "TRUE"), ("no", "Yes")]))
    heading = draw(st.sampled_from([str, str.upper, " {} ".format]))
    above = draw(st.sampled_from([[], [["Spring gala"], []]]))
    encoding = draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    ending = draw(st.sampled_from(["\n", "\r\n"]))
    quoting = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))

    def save(path, key, photos):
        rows = [*above, map(heading, (key, "x1", "y1", "x2", "y2", "important"))]
        for name, (boxes, flags) in photos.items():
            for box, flag in zip(boxes.tolist(), flags.tolist(), strict=True):
                rows.append([name, *(str(v).replace(".", point) for v in box), no_yes[flag]])
            rows.append([])
        with path.open("w", encoding=encoding, newline="") as file:
            writer = csv.writer(file, delimiter=delimiter, lineterminator=ending, quoting=quoting)
            writer.writerows(rows)
        return path

    return save


def assert_same(labels, photos):
    assert labels.photos.keys() == photos.keys()
    for name, (boxes, flags) in photos.items():
        label = labels.photos[name]
        photo = as_photo(Image.new("RGB", SIZE))
        np.testing.assert_allclose(upright_boxes(label, photo), boxes, atol=1e-3)
        assert label.important.tolist() == flags.tolist()


@given(st.dictionaries(names, people(), min_size=1, max_size=3), spreadsheets())
def test_tables(tmp_path_factory, photos, save):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    assert_same(read_labels(save(path, "image", photos), "faces"), photos)
    online = {f"https://example.org/{name}": value for name, value in photos.items()}
    assert_same(read_url_list(save(path, "url", online)), online)


@given(names, people(), st.sampled_from(["coco", "yolo"]))
def test_coco_and_yolo(demo, name, people, form):
    boxes, flags = people
    record = replace(demo.records[0], name=f"{name}.jpg", size=SIZE, split="val")
    record = replace(record, boxes=boxes, important=flags)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        WRITERS[form](replace(demo, records=[record]), Path("out"))
        (index,) = Path("out").glob("*.*")
        labels = read_labels(index, "faces")
    assert_same(labels, {("val/" if form == "yolo" else "") + record.name: people})
