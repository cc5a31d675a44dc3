from pathlib import Path

import pytest

from ipd_cli.errors import IpdError
from ipd_cli.media.discovery import files_under, find_inputs
from tests.helpers import blotches, files_in, save, write


@pytest.fixture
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
        (["shoot/two/notes.txt", "shoot/gone.jpg"], ["notes.txt", "gone.jpg"], 0),
    ],
)
def test_names_mirror_the_folders_and_nothing_comes_twice(shoot, arguments, names, others):
    files = found(*arguments)
    assert ([one.name for one in files.inputs], len(files.others)) == (names, others)


def test_the_output_folder_is_no_input(shoot):
    with pytest.raises(IpdError, match="both input and output"):
        find_inputs([Path("shoot")], Path("shoot"))


def test_system_litter_and_our_own_output_are_not_listed():
    litter = "._b.JPG", "__MACOSX/b.JPG", ".thumbs/a.jpg", "@eaDir/a/b.jpg", "$RECYCLE.BIN/a.jpg"
    output = "done/dataset.json", "done/skipped.csv", "done/images/b.JPG"
    for name in ("b.JPG", "sub/a.jpg", *litter, *output):
        write(f"shoot/{name}", "")
    assert list(files_under(Path("shoot"))) == [Path("shoot/b.JPG"), Path("shoot/sub/a.jpg")]


def test_a_linked_folder_is_followed_once_and_never_in_a_circle():
    write("shoot/day-1/a.jpg", "")
    write("card/one/b.jpg", "")
    write("card/two/c.jpg", "")
    links = {"day-2": "../card/one", "day-3": "../card", "latest": "day-1", "up": ".."}
    for name, target in links.items():
        Path("shoot", name).symlink_to(target)
    Path("card/back").symlink_to("../shoot")
    found = [path.as_posix() for path in files_under(Path("shoot"))]
    assert found == ["shoot/day-1/a.jpg", "shoot/day-2/b.jpg", "shoot/day-3/two/c.jpg"]


def test_a_recursive_pattern_goes_round_no_circle_of_links(shoot):
    Path("shoot/self").symlink_to(".")
    Path("shoot/one/again").symlink_to("../../shoot")
    names = [one.name for one in found("shoot/**/a.jpg").inputs]
    assert names == ["a.jpg", "one/a.jpg", "two/a.jpg"]


def test_a_pattern_that_finds_only_our_own_pictures_or_nothing_changes_nothing(ipd):
    ipd("annotate", save(blotches(0), "shoot/a.png"), "--out", "shoot/out")
    before = files_in("shoot")
    for pattern in ("shoot/**/*.jpg", "shoot/out/a.png.jpg", "shoot/*.heic"):
        assert "no photos" in ipd("annotate", pattern, "--out", "shoot/out", code=1).err
    assert files_in("shoot") == before
    named = ipd("annotate", "shoot/out/a.png.jpg", "--json")
    assert (named.json["width"], "Leaving out" in named.err) == (120, False)
