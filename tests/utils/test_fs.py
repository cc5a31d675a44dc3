import os
from pathlib import Path

import pytest

from ipd_cli.errors import IpdError
from ipd_cli.utils.fs import (
    atomic_write,
    clear_leftovers,
    keep_both,
    lock_folder,
    new_folder,
    staged_dir,
)
from tests.helpers import files_in, write


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = write("result.txt", "old")

    def fail_half_way(temporary):
        temporary.write_text("ne")
        raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        atomic_write(path, fail_half_way)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_new_content_gets_a_new_name_and_the_same_content_does_not():
    names = [atomic_write(Path("a.jpg"), c.encode(), keep_both).name for c in "1221"]
    assert names == ["a.jpg", "a-2.jpg", "a-2.jpg", "a.jpg"]


def test_only_abandoned_temporary_files_are_cleared():
    mine = write(".notes", "mine")

    def while_writing(young):
        young.touch()
        old = write(young.with_stem(f"{young.stem}0"), "")
        for path in (mine, old):
            os.utime(path, (0, 0))
        clear_leftovers(Path(), idle_seconds=60)

    atomic_write(Path("a"), while_writing)
    assert sorted(path.name for path in Path().iterdir()) == [".notes", "a"]


def test_a_default_folder_is_numbered_and_a_chosen_one_must_be_empty():
    write("run-0.33/notes.txt", "mine")
    taken = [new_folder(None, Path("run-0.33")).name for _ in range(2)]
    assert taken == ["run-0.33-2", "run-0.33-3"]
    with pytest.raises(IpdError, match="already holds files"):
        new_folder(Path("run-0.33"), Path("unused"))


def test_a_folder_has_one_writer_at_a_time():
    with (
        lock_folder(Path("run")),
        pytest.raises(IpdError, match="Another ipd"),
        lock_folder(Path("run")),
    ):
        pass


def test_a_folder_that_only_the_system_has_written_in_counts_as_empty():
    write("out/.DS_Store", "view")
    with staged_dir(new_folder(Path("out"), Path("unused"))) as folder:
        write(folder / "a", "result")
    assert files_in("out") == {Path(".DS_Store"): b"view", Path("a"): b"result"}


def test_the_working_folder_is_never_replaced():
    with pytest.raises(IpdError, match="a folder of its own"), staged_dir(Path()):
        pass
