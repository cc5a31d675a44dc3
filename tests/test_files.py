from pathlib import Path

import pytest

from ipd_cli.errors import IpdError
from ipd_cli.files import files_under, locked, new_folder, replacing, write_new
from tests.helpers import write


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = write("result.txt", "old")

    def fail_half_way():
        with replacing(path) as temporary:
            temporary.write_text("ne")
            raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        fail_half_way()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_new_content_gets_a_new_name_and_the_same_content_does_not():
    names = [write_new(Path("a.jpg"), content).name for content in (b"1", b"2", b"2", b"1")]
    assert names == ["a.jpg", "a-2.jpg", "a-2.jpg", "a.jpg"]


def test_a_default_folder_is_numbered_and_a_chosen_one_must_be_empty():
    write("run-0.33/notes.txt", "mine")
    assert new_folder(None, Path("run-0.33")) == Path("run-0.33-2")
    with pytest.raises(IpdError, match="already holds files"):
        new_folder(Path("run-0.33"), Path("unused"))


def test_a_folder_has_one_writer_at_a_time():
    with locked(Path("run")), pytest.raises(IpdError, match="Another ipd"), locked(Path("run")):
        pass


def test_system_litter_and_our_own_output_are_not_listed():
    litter = "._b.JPG", "__MACOSX/b.JPG", ".thumbs/a.jpg"
    output = "done/results.jsonl", "done/results.csv", "done/crops/b.JPG"
    for name in ("b.JPG", "sub/a.jpg", *litter, *output):
        write(f"shoot/{name}", "")
    assert list(files_under(Path("shoot"))) == [Path("shoot/b.JPG"), Path("shoot/sub/a.jpg")]
