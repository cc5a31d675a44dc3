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
    label = read(*(f"a,{x},0,9,9,{cell},Validation" for x, cell in enumerate(cells))).photos["a"]
    assert (label.important.tolist(), label.split) == (important, "val")


def test_empty_cells_mean_unlabelled():
    label = read("a,1,2,3,4,,").photos["a"]
    assert (label.boxes.tolist(), label.important, label.split) == ([[1, 2, 3, 4]], None, None)


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("a,1,0,9,9,,train", "none is 1"),
        ("a,0,0,9,9,1,train", "listed twice, as 1 and as 0"),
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


def test_a_box_that_is_listed_twice_is_one_person():
    label = read("a,0,0,9,9,,", "a,5,0,9,9,,", "a,0,0,9,9,1,", "a,5,0,9,9,,").photos["a"]
    assert label.important.tolist() == [True, False]


def test_merged_cells_are_refused_as_is_a_lead_without_a_name():
    assert len(read("a,0,0,9,9,1,", ",1,0,9,9,0,").skipped_rows) == 1
    with pytest.raises(IpdError, match="line 3: a lead has no image"):
        read("a,0,0,9,9,0,", ",1,0,9,9,1,")
    with pytest.raises(IpdError, match=r"line 3: .* as if cells had been merged"):
        read("a,0,0,9,9,0,", ",1,0,9,9,1,", ",2,0,9,9,0,", "b,0,0,9,9,0,", ",1,0,9,9,1,")


@pytest.mark.parametrize("column", ["Importance", "is_lead", "set"])
def test_a_column_that_may_mean_importance_or_the_split_is_not_passed_over(column):
    with pytest.raises(IpdError, match=f"a column {column.lower()}, but none named"):
        read_people_csv(write("people.csv", f"image,x,y,{column}\na,0.5,0.5,0"))
