import pytest

from ipd_cli.dataset.filenames import NameIndex

FILES = [
    "0012.jpg",
    "Zoe\u0308 (1).JPG",
    "day1/a.jpg",
    "day2/a.jpg",
    "day1/b.png",
    "c.jpg",
    "c.png",
]


@pytest.mark.parametrize(
    ("written", "found"),
    [
        ("0012", ["0012.jpg"]),
        ("12", []),
        ("zo\u00eb (1).jpg", ["Zoe\u0308 (1).JPG"]),
        ("C:\\Photos\\day2\\a.jpg", ["day2/a.jpg"]),
        ("./day1/a.jpg", ["day1/a.jpg"]),
        ("b.png", ["day1/b.png"]),
        ("day2/b.png", []),
        ("a.jpg", ["day1/a.jpg", "day2/a.jpg"]),
        ("c", ["c.jpg", "c.png"]),
        ("c.png", ["c.png"]),
    ],
)
def test_names_as_people_type_them(written, found):
    assert NameIndex(FILES).find(written) == found
