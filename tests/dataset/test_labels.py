from pathlib import Path

import pytest

from ipd_cli.dataset.store import read_dataset
from tests.helpers import blotches, read_csv, save, write


@pytest.mark.parametrize(
    ("columns", "right", "left", "nowhere"),
    [
        ("x,y", "0.8,0.3", "0.2,0.5", "0.5,0.05"),
        ("x1,y1,x2,y2", "70,20,105,70", "12,18,48,72", "0,0,9,9"),
    ],
)
def test_marks_are_matched_to_detected_people(
    ipd, two_people_everywhere, columns, right, left, nowhere
):
    blank = "," * columns.count(",")
    rows = [
        f"0,{right},1",
        f"1,{right},1",
        f"1,{left},1",
        f"2,{blank},0",
        f"3,{blank},",
        f"4,{nowhere},1",
    ]
    write("leads.csv", "\n".join([f"image,{columns},important", *rows]))
    for number in range(5):
        save(blotches(number), f"photos/{number}.jpg")
    ipd("build-dataset", "set", "--images", "photos", "--labels", "leads.csv", "--people", "bodies")
    records = read_dataset(Path("datasets/set")).records
    assert [record.targets for record in records[:4]] == [[1], [0, 1], [], []]
    assert [record.important is None for record in records[:4]] == [False, False, False, True]
    if columns == "x,y":
        (skipped,) = read_csv("datasets/set/skipped.csv")
        assert (skipped["item"], len(records)) == ("4.jpg", 4)
        assert "matches nobody" in skipped["reason"]
    else:  # a drawn box is a person, whether or not the detector agrees
        assert (records[4].targets, records[4].boxes[2].tolist()) == ([2], [0, 0, 9, 9])
