from pathlib import Path

import pytest

from ipd_cli.annotation.given_boxes import given_boxes
from ipd_cli.annotation.inputs import find_inputs
from ipd_cli.errors import IpdError
from tests.helpers import write


@pytest.fixture(autouse=True)
def shoot():
    for name in (
        "a.jpg",
        "one/a.jpg",
        "one/b [1].JPG",
        "two/a.jpg",
        "two/c.mov",
        "two/notes.txt",
    ):
        write(f"shoot/{name}", "")


def found(*arguments):
    return find_inputs(list(map(Path, arguments)), Path("shoot/out"))


@pytest.mark.parametrize(
    ("arguments", "names", "others"),
    [
        (["shoot"], ["a.jpg", "one/a.jpg", "one/b [1].JPG", "two/a.jpg", "two/c.mov"], 1),
        (["shoot/one/b [1].JPG"], ["b [1].JPG"], 0),
        (["shoot/[ot][nw]?/a.*"], ["one/a.jpg", "two/a.jpg"], 0),
        (["shoot/o*/a.jpg"], ["a.jpg"], 0),
        (["shoot/one", "shoot/two/../one/a.jpg"], ["a.jpg", "b [1].JPG"], 0),
        (["shoot/two/notes.txt", "shoot/gone.jpg"], ["two/notes.txt", "gone.jpg"], 0),
    ],
)
def test_names_mirror_the_folders_and_nothing_comes_twice(arguments, names, others):
    shoot = found(*arguments)
    assert ([one.name for one in shoot.inputs], len(shoot.others)) == (names, others)


def test_the_output_folder_is_no_input():
    with pytest.raises(IpdError, match="both input and output"):
        find_inputs([Path("shoot")], Path("shoot"))


@pytest.mark.parametrize(
    ("argument", "written", "lefts"),
    [
        ("shoot", ["a.jpg", "two/a.jpg"], {"a.jpg": 0, "two/a.jpg": 1}),
        ("shoot/two/a.jpg", ["one/a.jpg", "two/a.jpg"], {"a.jpg": 1}),
        ("shoot/one", ["D:\\one\\a.jpg", "b [1]"], {"a.jpg": 0, "b [1].JPG": 1}),
        ("shoot/one", ["two/a.jpg", "b [1]"], {"b [1].JPG": 1}),
        ("shoot/[ot][nw]?/a.*", ["a.jpg"], {"one/a.jpg": None, "two/a.jpg": None}),
    ],
)
def test_given_boxes_go_to_the_photo_that_they_name(argument, written, lefts):
    rows = [f"{name},{left},0,9,9" for left, name in enumerate(written)]
    given = given_boxes(
        write("b.csv", "\n".join(["image,x1,y1,x2,y2", *rows])), "faces", found(argument).inputs
    )
    assert {n: None if hasattr(g, "reason") else g.boxes[0, 0] for n, g in given.items()} == lefts
