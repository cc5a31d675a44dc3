import os
from pathlib import Path

import pytest

from ipd_cli.files import adding, clear_leftovers, replacing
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
    names = [adding(Path("a.jpg"), lambda path, c=c: path.write_text(c)).name for c in "1221"]
    assert names == ["a.jpg", "a-2.jpg", "a-2.jpg", "a.jpg"]


def test_only_abandoned_temporary_files_are_cleared():
    mine = write(".notes", "mine")
    with replacing(Path("a")) as young:
        young.touch()
        old = write(young.with_stem(f"{young.stem}0"), "")
        for path in (mine, old):
            os.utime(path, (0, 0))
        clear_leftovers(Path(), idle_seconds=60)
    assert sorted(path.name for path in Path().iterdir()) == [".notes", "a"]
