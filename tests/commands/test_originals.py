"""A user's originals are all taken and never changed, and nothing else passes for one."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from ipd_cli.inference.prediction import Prediction
from tests.helpers import QUICK_TOML, blotches, files_in, read_csv, save, write, write_video

BUILD = "build-dataset", "set", "--images", "shoot", "--labels", "people.csv", "--people", "faces"


@pytest.fixture(autouse=True)
def shoot(empty_cache):
    rows = ["image,x1,y1,x2,y2,important"]
    for seed, name in enumerate("abc"):
        save(blotches(seed), f"shoot/{name}.jpg")
        rows += [f"{name}.jpg,5,5,35,40,1", f"{name}.jpg,60,5,90,40,0"]
    write("people.csv", "\n".join(rows))


def images(outcome):
    return [Path(line["image"]).relative_to("shoot").as_posix() for line in outcome.lines]


def watch_ranking(monkeypatch, before_each):
    def rank(*arguments, original=Prediction.of):
        before_each()
        return original(*arguments)

    monkeypatch.setattr(Prediction, "of", rank)


def stop_after(count, monkeypatch):
    """Returns a list that grows with each photo or frame that is ranked."""

    def before_each():
        ranked.append(1)
        if len(ranked) == count + 1:
            raise KeyboardInterrupt

    ranked = []
    watch_ranking(monkeypatch, before_each)
    return ranked


def test_editing_a_dataset_or_an_export_leaves_the_originals_alone(ipd):
    before = files_in("shoot")
    ipd(*BUILD)
    for form in ("coco", "yolo"):
        ipd("export", "--format", form)
    copies = [*Path("datasets").rglob("*.jpg"), *Path("exports").rglob("*.jpg")]
    assert len(copies) == 9
    for copy in copies:
        Image.open(copy).reduce(2).save(copy)
    assert files_in("shoot") == before


def test_building_again_parts_a_dataset_from_the_originals_that_it_was_linked_to(ipd):
    ipd(*BUILD)
    copy = Path("datasets/set/images/a.jpg")
    copy.unlink()
    copy.hardlink_to("shoot/a.jpg")
    ipd(*BUILD)
    assert not copy.samefile("shoot/a.jpg")


def test_originals_in_the_output_folder_are_annotated_every_time(ipd):
    save(blotches(9), "shoot/best/a.jpg")
    for _ in range(2):
        outcome = ipd("annotate", "shoot", "--out", "shoot/best", "--crop=1:1", "--json")
        assert images(outcome) == ["a.jpg", "b.jpg", "c.jpg", "best/a.jpg"]


@pytest.mark.parametrize("argument", ["shoot", "shoot/**/*.jpg", "shoot/**", "as a shell does"])
def test_own_pictures_and_system_folders_are_no_photos(ipd, argument):
    for junk in ("@eaDir/a.jpg/THUMB.jpg", "#recycle/d.jpg", "$RECYCLE.BIN/S-1/$R0.jpg"):
        save(blotches(9), f"shoot/{junk}")
    ipd("annotate", "shoot", "--out", "shoot/marked", "--crop=1:1", "--report")
    for file in Path("shoot/marked").glob("results.*"):
        file.unlink()
    arguments = sorted(Path("shoot").rglob("*.jpg")) if " " in argument else [argument]
    assert images(ipd("annotate", *arguments, "--json")) == ["a.jpg", "b.jpg", "c.jpg"]
    assert ipd(*BUILD, "--json").json["skipped"] == 0


def test_own_pictures_are_taken_when_nothing_else_is_named(ipd):
    ipd("annotate", "shoot", "--crop=1:1")
    assert len(ipd("annotate", "annotated/crops", "--out", "again", "--json").lines) == 3


def test_a_pattern_passes_over_datasets(ipd):
    ipd(*BUILD)
    assert images(ipd("annotate", "**/*.jpg", "--json")) == ["a.jpg", "b.jpg", "c.jpg"]


def test_a_run_that_dies_has_recorded_what_it_printed(ipd, monkeypatch):
    for seed in range(40):
        save(blotches(seed, (60, 60)), f"shoot/more/{seed}.jpg")
    stop_after(25, monkeypatch)
    annotate = "annotate", "shoot", "--json", "--no-draw"
    stopped = ipd(*annotate, code=130)
    assert stopped.lines
    assert Path("annotated/results.jsonl").read_text() == stopped.out
    assert read_csv("annotated/results.csv")[-1]["image"] == stopped.lines[-1]["image"]
    assert ipd(*annotate).out == Path("annotated/results.jsonl").read_text()
    assert not Path("annotated/earlier").exists()


def test_a_video_goes_on_where_it_stopped(ipd, monkeypatch):
    write_video("clip.mp4", [blotches(0, (64, 48)).rotate(n) for n in range(30)])
    ranked = stop_after(4, monkeypatch)
    ipd("annotate", "clip.mp4", code=130)
    assert len(ipd("annotate", "clip.mp4", "--json").lines) == 6
    assert len(ranked) == 6 + 1


def test_two_commands_on_one_folder_take_turns(ipd, monkeypatch):
    def start_another():
        others.append(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        waited.append(any("Waiting for another" in line for line in others[0].stderr))

    save(blotches(9), "other/a.jpg")
    command, others, waited = [sys.executable, "-m", "ipd_cli", "annotate", "other/a.jpg"], [], []
    watch_ranking(monkeypatch, start_another)
    ipd("annotate", "shoot/a.jpg")
    others[0].communicate()
    assert waited == [True]
    assert sorted(path.name for path in Path("annotated").glob("*.jpg")) == ["a-2.jpg", "a.jpg"]
    results = [json.loads(path.read_text()) for path in Path("annotated").rglob("results.jsonl")]
    assert {result["image"] for result in results} == {"shoot/a.jpg", "other/a.jpg"}


def test_the_longest_names_get_pictures_too(ipd):
    for seed, ending in enumerate(("1.png", "2.png")):
        save(blotches(seed), f"shoot/{'é' * 125}{ending}")
    assert len(ipd("annotate", "shoot", "--crop=1:1", "--json").lines) == 5
    assert len(list(Path("annotated/crops/1x1").iterdir())) == 5


def test_one_path_that_cannot_be_used_fails_alone(ipd):
    Path("shoot/loop.jpg").symlink_to("loop.jpg")
    save(blotches(9), "shoot/day/d.jpg")
    write("annotated/day", "a file where a folder is needed")
    boxes = "--boxes", "people.csv", "--people=faces"
    lines = ipd("annotate", "shoot", "x" * 300, *boxes, "--json", code=1).lines
    failed = {Path(line["image"]).name for line in lines if "error" in line}
    assert (len(lines), failed) == (6, {"loop.jpg", "d.jpg", "x" * 300})


def test_a_table_that_a_spreadsheet_holds_open_does_not_end_training(ipd, demo, monkeypatch):
    def as_on_windows(source, target, original=os.replace):
        if Path(target).name == "history.csv" and Path(target).exists():
            raise PermissionError(13, "Access is denied", str(source), None, str(target))
        original(source, target)

    train = "train", "--dataset", demo.folder, "--config", write("quick.toml", QUICK_TOML)
    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", as_on_windows)
        assert "another program has it open" in ipd(*train).err
    assert ipd("eval", "--json").json["finished"]
    ipd("train", "--resume")
    assert len(read_csv("runs/demo-ranks/history.csv")) == 2
