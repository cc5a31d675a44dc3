from pathlib import Path

import pytest

from ipd_cli.errors import IpdError
from ipd_cli.folders import filling, locked, new_folder
from tests.helpers import files_in, write


def test_a_default_folder_is_numbered_and_a_chosen_one_must_be_empty():
    write("run-0.33/notes.txt", "mine")
    taken = [new_folder(None, Path("run-0.33")).name for _ in range(2)]
    assert taken == ["run-0.33-2", "run-0.33-3"]
    with pytest.raises(IpdError, match="already holds files"):
        new_folder(Path("run-0.33"), Path("unused"))


def test_a_folder_has_one_writer_at_a_time():
    with locked(Path("run")), pytest.raises(IpdError, match="Another ipd"), locked(Path("run")):
        pass


def test_a_folder_that_only_the_system_has_written_in_counts_as_empty():
    write("out/.DS_Store", "view")
    with filling(new_folder(Path("out"), Path("unused"))) as folder:
        write(folder / "a", "result")
    assert files_in("out") == {Path(".DS_Store"): b"view", Path("a"): b"result"}


def test_the_working_folder_is_never_replaced():
    with pytest.raises(IpdError, match="a folder of its own"), filling(Path()):
        pass
