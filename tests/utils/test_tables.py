from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ipd_cli.errors import IpdError
from ipd_cli.utils.tables import read_table, write_table
from tests.helpers import read_csv, write

CLEAN = "image,x,important\n0012,1.5,1\nZoë (1).JPG,2,0\nNA,3,\n"
VALUES = [("0012", 1.5, True), ("Zoë (1).JPG", 2, False), ("NA", 3, None)]


def values(path):
    rows = read_table(path, ("image", "x"), ["x"]).rows
    return [(row.text("image"), row.number("x"), row.flag("important")) for row in rows]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace("1.5", "1,5"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("image,x,important", " Image,X , IMPORTANT"),
        CLEAN.replace(",1\n", ",TRUE\n").replace(",0\n", ",no\n"),
        CLEAN.replace("NA,", "image,x,important\nNA,"),
        "Labels, spring gala\n\n" + CLEAN,
    ],
)
def test_files_as_people_save_them(text, encoding):
    Path("a.csv").write_bytes(text.encode(encoding))
    assert values(Path("a.csv")) == VALUES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs a header row"),
        ("name,x\na,1\n", "columns image, x"),
        ("image,x,X\na,1,2\n", "two columns named x"),
        ('image,x\na,"1,234"\n', "line 2: x '1,234' could be thousands"),
        ("image;x\na;1.480\nb;2,5\n", "line 2: x '1.480' could be thousands"),
        ("Gala 12.05\nimage;x;note\na;1.480;2.8\n", "line 3: x '1.480' could be thousands"),
        ("image,x\na,nan\n", "line 2: x 'nan' is not a number"),
        ("image,x\na,1,5\n", "line 2: more cells than columns"),
        ("image,x,important\n\na,1,maybe\n", "line 3: important 'maybe' should be 1, 0"),
    ],
)
def test_an_ambiguous_file_gets_its_cause_named(text, message):
    with pytest.raises(IpdError, match=message):
        values(write("a.csv", text))


@given(st.text("=+-@'\",;\n aé№™0", min_size=1).filter(lambda name: name == name.strip()))
def test_any_name_survives_and_is_never_a_formula(tmp_path_factory, name):
    path = tmp_path_factory.getbasetemp() / "names.csv"
    write_table(path, ("image", "x"), [(name, -1.5)])
    assert read_csv(path)[0]["image"][0] not in "=+-@"
    assert values(path) == [(name, -1.5, None)]


@pytest.mark.parametrize("text", ["image;x\na;1.125\nb;2.5", "image\tx\na\t1,125\nb\t2,5"])
def test_another_cell_can_show_that_a_mark_is_decimal(text):
    assert values(write("a.csv", text)) == [("a", 1.125, None), ("b", 2.5, None)]
