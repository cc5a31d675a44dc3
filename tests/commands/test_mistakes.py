"""Each mistake gets a clear error or the right result, and never a plausible wrong figure."""

import shutil
from pathlib import Path

import pytest
from PIL import Image

from ipd_cli.dataset.store import read_dataset
from tests.helpers import QUICK_TOML, blotches, ctrl_c_in_the_second_epoch, save, spoil, write

TRAIN = "train", "--config", "quick.toml"
BUILD = "build-dataset", "set", "--images", "photos", "--labels", "people.csv", "--people", "faces"


def labels(rows):
    """A photo for each (important, split)."""
    lines = ["image,x1,y1,x2,y2,important,split"]
    for number, (important, split) in enumerate(rows):
        save(blotches(number), f"photos/{number}.jpg")
        lines += [f"{number}.jpg,5,5,35,40,{important},{split}"]
        lines += [f"{number}.jpg,60,5,90,40,{important and 0},{split}"]
    write("people.csv", "\n".join(lines))


@pytest.fixture(autouse=True)
def quick_settings(empty_working_folder):
    write("quick.toml", QUICK_TOML)


@pytest.fixture
def own_copy(demo):
    return shutil.copytree(demo.folder, Path("datasets/demo"))


@pytest.mark.parametrize(
    ("rows", "flags", "message"),
    [
        ([("", "")] * 3, [], "no training photo with an important person"),
        ([(0, "train"), (1, "val")], [], "no training photo with an important person"),
        ([(1, "train"), (1, "test")], [], "no validation photo with an important person"),
        ([(1, "train"), (0, "val")], [], "no validation photo with an important person"),
        ([(1, "train"), (1, "val")], ["--labelled-ratio", 0.1], "leaves no important person"),
    ],
)
def test_too_few_labels_stop_training_before_anything_is_written(ipd, rows, flags, message):
    labels(rows)
    ipd(*BUILD)
    assert message in ipd(*TRAIN, *flags, code=1).err
    assert not Path("runs").exists()


def test_an_empty_test_split_gives_no_figure(ipd):
    labels([(1, "train"), (1, "val")])
    ipd(*BUILD)
    assert "test split of" in ipd("eval", "--model", "bundled", code=1).err
    assert "test split has no" in ipd("experiment", code=1).err


def test_a_model_for_faces_is_refused_for_bodies_in_a_photo(ipd, own_copy):
    ipd(*TRAIN)
    outcome = ipd("annotate", own_copy, "--model", "latest", "--people", "bodies", code=1)
    assert "knows faces, not bodies" in outcome.err


@pytest.mark.parametrize(
    "command", ["train", "eval --model bundled --split train", "export", "info"]
)
def test_a_photo_that_changed_in_its_dataset_is_refused(ipd, command, empty_cache):
    labels([(1, "train"), (1, "val")])
    ipd(*BUILD)
    save(blotches(9), "datasets/set/images/0.jpg")
    assert "0.jpg: changed since its boxes were made" in ipd(*command.split(), code=1).err


@pytest.mark.parametrize(
    "edit",
    [
        lambda image: image.resize((240, 180)),
        lambda image: image.transpose(Image.Transpose.FLIP_LEFT_RIGHT),
    ],
)
def test_building_again_does_not_lay_old_boxes_on_a_changed_photo(ipd, edit):
    labels([(1, "train"), (1, "val")])
    ipd(*BUILD)
    save(edit(blotches(0)), "photos/0.jpg")
    assert "0.jpg has another size or shows something else" in ipd(*BUILD, code=1).err


def test_photos_that_were_only_saved_again_keep_their_boxes_and_splits(ipd):
    def splits():
        return {record.name: record.split for record in read_dataset(Path("datasets/set")).records}

    labels([(1, "")] * 20)
    ipd(*BUILD)
    before = splits()
    for number in range(20):
        save(blotches(number), f"photos/{number}.jpg", quality=95)
    ipd(*BUILD)
    assert splits() == before


def test_a_dataset_that_was_copied_only_in_part_is_refused(ipd, own_copy):
    people = own_copy / "people.csv"
    write(people, "\n".join(people.read_text().splitlines()[:40]))
    assert "cut short" in ipd("eval", "--model", "bundled", code=1).err


@pytest.mark.parametrize(
    ("file", "command"),
    [
        ("datasets/demo/dataset.json", "train"),
        ("datasets/demo/dataset.json", "build-dataset demo"),
        ("runs/old/config.json", "train --resume"),
        ("experiments/demo-fast/experiment.json", "experiment"),
    ],
)
def test_a_format_from_a_newer_release_is_refused(ipd, own_copy, file, command):
    write(file, '{"format": 99}')
    assert "newer release (format 99). Upgrade" in ipd(*command.split(), code=1).err


def test_an_unfinished_run_is_called_so_until_it_is_finished(ipd, own_copy):
    with ctrl_c_in_the_second_epoch():
        ipd(*TRAIN, code=130)
    outcome = ipd("eval", "--json")
    assert "unfinished run" in outcome.err
    assert not outcome.json["finished"]

    state = Path("runs/demo-ranks/state.pt")
    sound = state.read_bytes()
    spoil(state)
    assert "state.pt is missing or damaged" in ipd("train", "--resume", code=1).err
    state.write_bytes(sound)
    ipd("train", "--resume")
    outcome = ipd("eval", "--json")
    assert "unfinished run" not in outcome.err
    assert outcome.json["finished"]


def test_boxes_of_another_scale_are_refused_even_where_they_happen_to_fit(ipd):
    labels([(1, "")] * 10)
    for number in range(5):
        save(blotches(number, (60, 45)), f"photos/{number}.jpg")
    assert "5 of 10 photos, such as 0.jpg, have boxes outside" in ipd(*BUILD, code=1).err


def test_a_second_source_of_one_sort_is_not_taken_for_the_only_one(ipd):
    assert "--images is given 2 times" in ipd(*BUILD, "--images", "more", code=2).err


def test_an_experiment_refuses_a_setting_that_it_would_override(ipd, own_copy):
    assert "varies seed" in ipd("experiment", "--compare", write("a.toml", "seed = 5"), code=2).err


def test_another_photo_under_an_old_name_does_not_inherit_its_split(ipd):
    labels([(1, "")] * 10)
    ipd(*BUILD)
    before = read_dataset(Path("datasets/set"))
    trained, tested = (before.labelled(split)[0].name for split in ("train", "test"))
    save(Image.open(f"photos/{trained}"), f"photos/{tested}", quality=95)
    write("people.csv", Path("people.csv").read_text().replace(",40,", ",41,"))
    ipd(*BUILD)
    assert tested in [r.name for r in read_dataset(Path("datasets/set")).labelled("train")]
