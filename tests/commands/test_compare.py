"""`eval` on files of scores, and on several methods at once."""

import json
import shutil
from pathlib import Path

import pytest
from PIL import Image

from ipd_cli.training.train import Training
from tests.helpers import QUICK, STREET, TWO_MEN, save, write

HEADER = "image,x1,y1,x2,y2,score\n"
# The lead is second in a.jpg and first in b.jpg. The rows are in another order than the dataset's.
SCORES = """b.jpg,300,10,390,90,-3
a.jpg,200,10,290,90,0.7
a.jpg,10,10,90,90,0.4
b.jpg,10,10,90,90,12
a.jpg,400,10,490,90,0.1
"""


@pytest.fixture
def evaluate(ipd):
    save(Image.open(TWO_MEN), "photos/a.jpg")
    save(Image.open(STREET), "photos/b.jpg")
    rows = "a.jpg,10,10,90,90,1", "a.jpg,200,10,290,90,0", "a.jpg,400,10,490,90,0"
    rows += "b.jpg,10,10,90,90,1", "b.jpg,300,10,390,90,0"
    labels = "image,x1,y1,x2,y2,important,split\n" + "".join(f"{row},test\n" for row in rows)
    sources = "--images", "photos", "--labels", write("people.csv", labels)
    ipd("build-dataset", "set", *sources, "--people", "faces")
    return lambda text, *more, **how: ipd("eval", "--scores", write("s.csv", text), *more, **how)


def test_scores_are_measured_against_the_labels_of_the_dataset(evaluate):
    result = evaluate(HEADER + SCORES + "other.jpg,1,1,9,9,1\n", "--json").json
    assert (result["mAP"], result["cmc"][:2]) == (100 * (1 / 4 + 1) / 2, [50, 100])
    assert (result["model"], result["verdict"], result["gain"]) == ("s.csv", None, None)
    assert "62.5" in evaluate(HEADER + SCORES).out


def test_paths_and_spreadsheets_change_nothing(evaluate):
    text = (HEADER + SCORES).replace(",", ";").replace("0.", "0,").replace("a.jpg", r"C:\x\A.JPG")
    assert evaluate(text, "--json").json["mAP"] == 62.5


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (HEADER + SCORES.replace("a.jpg,200,10,290,90,0.7\n", ""), "match 2 of its 3 people"),
        (HEADER + SCORES + "a.jpg,10,10,90,90,0.9\n", "has 4 boxes for a.jpg"),
        (HEADER + SCORES.replace("b.jpg", "c.jpg"), "no rows for 1 of 2 photos, such as b.jpg"),
        (HEADER + SCORES.replace("0.4", "nan"), "line 4: score 'nan' is not a number"),
        (HEADER + SCORES.replace(",290,90", ",90,80"), "as if it were x, y, width, height"),
        (HEADER.replace("score", "p") + SCORES, "a column named score or logit"),
        (
            "image,x1,y1,x2,y2,score,logit\n" + SCORES.replace("\n", ",0\n").replace("4,0", "4,9"),
            "score and logit rank the people of a.jpg differently",
        ),
    ],
    ids=["bystander left out", "twice", "photo left out", "nan", "xywh", "no score", "stale logit"],
)
def test_a_file_that_could_give_a_wrong_figure_is_refused(evaluate, text, said):
    assert said in evaluate(text, code=1).err
    assert not Path("evaluations").exists()


def test_end_to_end_the_boxes_are_the_methods_own_and_an_absent_photo_is_a_miss(evaluate):
    outcome = evaluate(HEADER + "a.jpg,14,12,95,88,0.9\n", "--end-to-end", "--json")
    assert (outcome.json["top1"], outcome.json["detected"]) == (50, 50)
    assert "count as misses" in outcome.err


@pytest.mark.parametrize("how", [(), ("--end-to-end",)])
def test_a_models_own_scores_gain_exactly_nothing_over_it(ipd, evaluate, how):
    ipd("eval", "--model", "bundled", "--out", "own", *how)
    text = Path("own/scores.csv").read_text()
    model, scores = evaluate(text, "--model", "bundled", "--json", *how).lines
    assert (scores["mAP"], scores["cmc"]) == (model["mAP"], model["cmc"])
    assert scores["gain"]["intervals"]["mAP"] == [0, 0]


def test_gains_are_over_the_first_and_each_entry_has_its_files(evaluate):
    perfect = write("perfect.csv", HEADER + SCORES.replace("0.4", "0.9"))
    table = evaluate(HEADER + SCORES, "--scores", perfect, "--out", "out").out
    assert "+37.5 (+0.0 to +75.0)" in table
    assert json.loads(Path("out/2-perfect.csv/metrics.json").read_text())["gain"]["top1"] == 50
    assert Path("out/cmc.png").is_file()


def test_a_photo_that_one_model_has_seen_counts_for_neither(ipd, demo):
    Training(QUICK, [demo]).run(Path("runs/demo"))
    people = shutil.copytree(demo.folder, Path("reshuffled")) / "people.csv"
    people.write_text(people.read_text().replace(",train", ",test"))
    evaluate = "eval", "--dataset", "reshuffled", "--json", "--model", "bundled"
    bundled, run = ipd(*evaluate, "--model", "demo").lines
    assert bundled["photos"] == run["photos"] < ipd(*evaluate).json["photos"]
    assert run["gain"]["mAP"] == pytest.approx(run["mAP"] - bundled["mAP"])
