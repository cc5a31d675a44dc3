"""A figure counts every photo that it should, and none that the model has met."""

import shutil
from pathlib import Path

import pytest
from PIL import Image

from ipd_cli import Predictor
from ipd_cli.dataset.store import read_dataset
from ipd_cli.training import train
from tests.helpers import QUICK_TOML, STREET, TWO_MEN, blotches, read_csv, save, write

FORMAT_1 = Path(__file__).parents[1] / "format1/files"


def saved_again(ipd, records, split=lambda record: "test"):
    """A dataset named copies, of the same pictures in other files."""
    rows = ["image,x1,y1,x2,y2,important,split"]
    for record in records:
        save(Image.open(record.path), f"photos/{record.name}", quality=70)
        for box, flag in zip(record.boxes.tolist(), record.important, strict=True):
            rows.append(f"{record.name},{str(box)[1:-1]},{int(flag)},{split(record)}")
    labels = write("copies.csv", "\n".join(rows))
    ipd("build-dataset", "copies", "--images", "photos", "--labels", labels, "--people", "faces")


def labelled(dataset):
    return [record for record in dataset.records if record.important is not None]


def scored(folder):
    return {row["image"] for row in read_csv(Path(folder, "scores.csv"))}


def test_copies_of_training_and_validation_photos_are_no_test(ipd, demo):
    ipd("train", "--dataset", demo.folder, "--config", write("quick.toml", QUICK_TOML))
    saved_again(ipd, labelled(demo))
    ipd("eval", "--dataset", "copies", "--out", "out")
    assert scored("out") == {record.name for record in demo.labelled("test")}
    outcome = ipd("eval", "--split", "val", "--json")
    assert outcome.json["validation_photos"] == len(demo.labelled("val"))
    assert "flatters" in outcome.err


def test_nor_are_they_for_a_run_of_format_1(ipd):
    shutil.copytree(FORMAT_1, ".", dirs_exist_ok=True)
    photos = Path("runs/finished/photos.csv")
    write(photos, photos.read_text().replace("/tmp/gala", str(Path.cwd())))
    tiny = read_dataset(Path("datasets/tiny"))
    saved_again(ipd, labelled(tiny))
    ipd("eval", "--model", "runs/finished", "--dataset", "copies", "--out", "out")
    assert scored("out") == {record.name for record in tiny.labelled("test")}


def test_the_bundled_model_knows_its_own_photos(ipd, shared):
    names = {"train": "f0001.webp", "val": "f0137.webp", "new": "f0007.webp"}
    rows = [
        f"{name},{box},test" for name in names.values() for box in ("9,9,50,50,1", "60,9,99,50,0")
    ]
    for name in names.values():
        save(Image.open(shared / "data/faces/images" / name), f"photos/{name}", quality=60)
    labels = write("a.csv", "\n".join(["image,x1,y1,x2,y2,important,split", *rows]))
    ipd("build-dataset", "set", "--images", "photos", "--labels", labels, "--people", "faces")
    ipd("eval", "--model", "bundled", "--out", "out")
    assert scored("out") == {names["new"]}


def test_a_copy_of_another_datasets_test_photo_is_not_trained_on(ipd, demo):
    saved_again(ipd, demo.labelled("test") + demo.labelled("train")[:5], lambda _: "train")
    config = write("quick.toml", QUICK_TOML)
    ipd(
        "train", "--dataset", demo.folder, "--dataset", "copies", "--config", config, "--out", "run"
    )
    used = {Path(row["image"]).name for row in read_csv("run/photos.csv")}
    assert not used & {record.name for record in demo.labelled("test")}


@pytest.mark.parametrize(
    ("columns", "found", "missed"),
    [("x,y", "0.8,0.5", "0.5,0.05"), ("x1,y1,x2,y2", "72,18,108,72", "50,0,70,15")],
)
def test_end_to_end_counts_the_marked_leads_that_the_detector_missed(
    ipd, two_people_everywhere, columns, found, missed
):
    rows = [f"image,{columns},important,split"]
    for seed, mark in enumerate([found, found, found, missed]):
        rows.append(f"{save(blotches(seed), f'photos/{seed}.jpg').name},{mark},1,test")
    labels, detector = write("a.csv", "\n".join(rows)), ("--detector", "mtcnn")
    ipd("build-dataset", "set", "--images=photos", "--labels", labels, "--people=faces", *detector)
    evaluate = "eval", "--model", "bundled", "--end-to-end", "--json", *detector
    result = ipd(*evaluate).json
    assert (result["photos"], result["detected"], result["cmc"][-1]) == (4, 75, 75)
    if columns == "x,y":
        Path("datasets/set/missed.csv").unlink()  # as in format 1
        assert "Build it again" in ipd(*evaluate, code=1).err


def fine_tune(ipd, dataset, monkeypatch, figures):
    figures = iter(figures)
    monkeypatch.setattr(train, "mean_average_precision", lambda *_: next(figures))
    config = write("short.toml", "epochs = 1\nsteps_per_epoch = 1")
    return ipd("train", "--dataset", dataset.folder, "--init", "bundled", "--config", config)


def test_a_starting_model_that_is_kept_gives_the_same_answers(ipd, demo, monkeypatch):
    assert "kept the starting one" in fine_tune(ipd, demo, monkeypatch, [60.0, 50.0]).out
    for people in ("faces", "bodies"):
        kept, bundled = (Predictor(name, people=people) for name in ("latest", "bundled"))
        assert [kept(photo) for photo in (TWO_MEN, STREET)] == list(map(bundled, (TWO_MEN, STREET)))


def test_a_few_photos_move_the_confidence_little_and_bodies_stay_known(ipd, demo, monkeypatch):
    assert "kept the fine-tuned one" in fine_tune(ipd, demo, monkeypatch, [50.0, 60.0]).out
    for people in ("faces", "bodies"):
        tuned, bundled = (Predictor(name, people=people)(STREET) for name in ("latest", "bundled"))
        assert tuned.confidence == pytest.approx(bundled.confidence, abs=0.1)
    tuned, bundled = (Predictor(name).calibration.weights for name in ("latest", "bundled"))
    assert tuned == pytest.approx(bundled, abs=0.1)
    assert Predictor("latest").kind == "faces"
