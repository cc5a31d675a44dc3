import pytest

from ipd_cli.dataset.formats.people_csv import read_people_csv
from ipd_cli.errors import IpdError
from tests.helpers import write


def read(*rows):
    return read_people_csv(
        write("people.csv", "\n".join(["image,x1,y1,x2,y2,important,split", *rows]))
    )


@pytest.mark.parametrize(
    ("cells", "important"),
    [(("1", "0"), [True, False]), (("", "yes"), [False, True]), (("0", "0"), [False, False])],
)
def test_labels(cells, important):
    label = read(*(f"a,0,0,9,9,{cell},Validation" for cell in cells)).photos["a"]
    assert (label.important.tolist(), label.split) == (important, "val")


def test_empty_cells_mean_unlabelled():
    label = read("a,1,2,3,4,,").photos["a"]
    assert (label.boxes.tolist(), label.important, label.split) == ([[1, 2, 3, 4]], None, None)


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("a,0,0,9,9,,train", "none is 1"),
        ("a,0,0,9,9,1,test", "several splits"),
        ("a,0,0,9,9,1,holdout", "line 3: split 'holdout'"),
        ("a,0,0,nine,9,1,train", "line 3: x2 'nine' is not a number"),
    ],
)
def test_a_doubtful_row_takes_its_photo_out_and_no_other(row, reason):
    photos = read("a,0,0,9,9,0,train", row, "b,0,0,9,9,0,train").photos
    assert reason in photos["a"].reason
    assert photos["b"].split == "train"


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["a,0.1,0.2,0.5,0.9,1,"], "fractions"),
        (["a,5,5,40,40,1,", "a,300,80,40,40,0,"], "line 3.*width, height"),
    ],
)
def test_other_box_conventions_are_caught(rows, message):
    with pytest.raises(IpdError, match=message):
        read(*rows)
