from pathlib import Path

from ipd_cli.listing import files_under
from tests.helpers import write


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
