from pathlib import Path

import pytest

from ipd_cli.annotation.labels import given_labels
from ipd_cli.media.discovery import find_inputs
from tests.helpers import write


@pytest.mark.parametrize(
    ("argument", "written", "lefts"),
    [
        ("shoot", ["a.jpg", "two/a.jpg"], {"a.jpg": 0, "two/a.jpg": 1}),
        ("shoot/two/a.jpg", ["one/a.jpg", "two/a.jpg"], {"a.jpg": 1}),
        ("shoot/one", ["D:\\one\\a.jpg", "b [1]"], {"a.jpg": 0, "b [1].JPG": 1}),
        ("shoot/one", ["two/a.jpg", "b [1]"], {"b [1].JPG": 1}),
        ("shoot/two", ["a.jpg", "two/a.jpg"], {"a.jpg": None}),
        ("shoot/[ot][nw]?/a.*", ["a.jpg"], {"one/a.jpg": None, "two/a.jpg": None}),
    ],
)
def test_given_boxes_go_to_the_photo_that_they_name(argument, written, lefts):
    for name in ("a.jpg", "one/a.jpg", "one/b [1].JPG", "two/a.jpg"):
        write(f"shoot/{name}", "")
    inputs = find_inputs([Path(argument)], Path("out")).inputs
    rows = [f"{name},{left},0,9,9" for left, name in enumerate(written)]
    given = given_labels(write("b.csv", "\n".join(["image,x1,y1,x2,y2", *rows])), "faces", inputs)
    assert {n: None if g.fault else g.label.boxes[0, 0] for n, g in given.items()} == lefts


def test_only_rows_for_other_photos_are_called_unused(caplog):
    paths = [write(f"shoot/{day}/a.jpg", "") for day in (1, 2)]
    labels = write("b.csv", "image,x1,y1,x2,y2\na.jpg,0,0,9,9\nb.jpg,0,0,9,9")
    given_labels(labels, "faces", find_inputs(paths, Path("out")).inputs)
    assert "Not using 1 of the 2 photos in b.csv, such as b.jpg" in caplog.text
