import json
import shutil
from pathlib import Path

from PIL import Image

from ipd_cli.training.train import Training
from tests.helpers import QUICK, STREET, TWO_MEN, read_csv, save, write

PEOPLE = "image,x1,y1,x2,y2,important,split\n"


def test_the_quick_start(ipd):
    write("datasets.toml", "[demo]\nsynthetic = 24")
    ipd("build-dataset", "demo")
    trained = ipd("train", "--labeled-ratio", 0.5, "--epochs", 1)
    assert "demo (synthetic faces): preset fast, method ranks" in trained.err
    assert "Next: ipd eval --model runs/demo-ranks" in trained.err
    assert {"config.json", "history.csv", "curves.png", "photos.csv"} < {
        path.name for path in Path("runs/demo-ranks").iterdir()
    }

    table = ipd("eval").out
    result = ipd("eval", "--json").json
    assert f"{result['mAP']:.1f} ({result['intervals']['mAP'][0]:.1f}-" in table
    assert result["synthetic"]
    assert set(result["baselines"]) == {"largest", "central"}
    assert (len(result["cmc"]), result["cmc"][0]) == (20, result["top1"])

    folder = Path("evaluations/demo-ranks-on-demo-test")
    assert json.loads((folder / "metrics.json").read_text())["mAP"] == result["mAP"]
    assert (folder / "cmc.png").is_file()
    right = [
        row["important"] == "1" for row in read_csv(folder / "scores.csv") if row["rank"] == "1"
    ]
    assert 100 * sum(right) / result["photos"] == result["top1"]
    assert "--model latest" in ipd("annotate", TWO_MEN).err


def one_photo_set(ipd, rows, people="faces"):
    Path("photos").mkdir(exist_ok=True)
    shutil.copy(TWO_MEN, "photos/a.jpg")
    write("people.csv", PEOPLE + rows)
    ipd("build-dataset", "set", "--images", "photos", "--labels", "people.csv", "--people", people)


def test_end_to_end_an_important_person_who_is_not_found_is_a_miss(ipd):
    one_photo_set(ipd, "a.jpg,10,10,90,90,1,test\na.jpg,900,90,1060,290,0,test")
    assert ipd("eval", "--model", "bundled", "--json").json["cmc"][-1] == 100
    result = ipd("eval", "--model", "bundled", "--end-to-end", "--json").json
    assert (result["photos"], result["detected"], result["mAP"], result["cmc"][-1]) == (1, 0, 0, 0)


def test_end_to_end_found_people_take_the_labels_of_the_boxes_they_overlap(ipd):
    one_photo_set(ipd, "a.jpg,540,250,680,440,0,test\na.jpg,900,90,1060,290,1,test")
    result = ipd("eval", "--model", "bundled", "--end-to-end", "--json").json
    assert (result["detected"], result["baselines"]["central"]["top1"]) == (100, 0)
    assert result["cmc"][1] == 100


def test_a_model_for_faces_is_refused_on_bodies(ipd, demo):
    Training(QUICK, [demo]).run(Path("runs/faces"))
    one_photo_set(ipd, "a.jpg,10,10,90,90,1,test\na.jpg,99,9,200,90,0,test", people="bodies")
    assert "knows faces, not bodies" in ipd("eval", "--dataset", "set", code=1).err


def test_photos_that_the_model_was_trained_on_are_not_tested(ipd, demo):
    Training(QUICK, [demo]).run(Path("runs/demo"))
    honest = ipd("eval", "--json").json
    people = shutil.copytree(demo.folder, Path("reshuffled")) / "people.csv"
    people.write_text(people.read_text().replace(",train", ",test"))
    outcome = ipd("eval", "--dataset", "reshuffled", "--json")
    assert "that the model was trained on" in outcome.err
    assert outcome.json["photos"] == honest["photos"]


def test_without_a_run_it_says_what_to_do(ipd):
    assert "Run ipd train" in ipd("eval", code=1).err


def test_a_photo_where_everybody_leads_counts_for_the_verdict_but_not_for_the_ranking(ipd):
    save(Image.open(STREET), "photos/b.jpg")
    rows = "a.jpg,10,10,90,90,1,test\na.jpg,900,90,1060,290,0,test\n"
    one_photo_set(ipd, rows + "b.jpg,111,418,152,467,1,test\nb.jpg,270,420,310,475,1,test")
    result = ipd("eval", "--model", "bundled", "--end-to-end", "--json").json
    assert (result["photos"], result["photos_with_only_leads"], result["mAP"]) == (1, 1, 0)
    by_leads = result["verdict_by_leads"]
    assert (by_leads["nobody"], by_leads["one"], by_leads["two"]) == (
        None,
        0,
        2 * result["verdict"],
    )
