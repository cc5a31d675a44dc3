import io
import shlex
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from ipd_cli.annotation.writers.html import certainty
from ipd_cli.dataset.store import read_dataset
from ipd_cli.inference.prediction import Person, Prediction
from tests.helpers import TWO_MEN, blotches, save, write
from tests.review import Review

NAMES = ["=1+1.jpg", "<img src=x onerror=alert(1)>.jpg", 'day 2/Zoë "#1" 50%.png', "d.jpg", "e.jpg"]
LEFT, RIGHT = [40, 60, 120, 160], [260, 60, 340, 160]


def test_close_calls_of_either_sort_are_uncertain():
    def of(confidence, leads, *scores):
        people = tuple(Person((0, 0, 1, 1), score, n < leads, n) for n, score in enumerate(scores))
        return certainty(Prediction(9, 9, "faces", leads > 0, confidence, people))

    assert max(of(0.52, 1, 0.5, 0.01), of(0.99, 1, 0.9, 0.48), of(0.9, 0, 0.3, 0.3, 0.3)) < 0.1
    assert min(of(0.99, 1, 0.96, 0.01), of(0.99, 2, 0.97, 0.96), of(0.04, 0, 0.02, 0.02)) > 0.9


def test_mark_reload_save_and_import(ipd, page, new_page):
    rows = ["image,x1,y1,x2,y2"]
    for seed, name in enumerate(NAMES):
        save(blotches(seed, (400, 300)), Path("shoot", name))
        rows += ['"{}",{},{},{},{}'.format(name.replace('"', '""'), *box) for box in (LEFT, RIGHT)]
    write("shoot/<b>.jpg", "")
    boxes = "--boxes", write("boxes.csv", "\n".join(rows)), "--people", "faces"
    ipd("annotate", "shoot", *boxes, "--report", code=1)
    review = Review(page, "annotated/report.html")
    assert review.text("details li") == "<b>.jpg: the file is empty"

    review.open(NAMES[0])
    page.mouse.click(*review.centre(RIGHT))
    review.open(NAMES[1])
    review.press("0")
    review.open(NAMES[2])
    review.press("1", "Shift+Digit2")
    expect(page.locator("#photo img")).to_have_js_property("naturalWidth", 400)
    review.open(NAMES[3])
    review.draw((150, 200, 220, 280))
    review.press("3")

    page.reload()
    assert review.text("#checked") == "4 of 5 checked"
    assert "'=1+1.jpg" in review.download().read_text(encoding="utf-8")
    assert "csv: 4." in Review(new_page(), "annotated/report.html").load("corrections.csv")

    build = shlex.split(review.text("#train-commands").splitlines()[0])[1:]
    ipd(*build)
    records = {
        record.name: record for record in read_dataset(Path("datasets/shoot-checked")).records
    }
    leads = [sorted(records[name].boxes[records[name].targets].tolist()) for name in NAMES]
    assert leads[:3] == [[RIGHT], [], [LEFT, RIGHT]]
    assert leads[3] == [pytest.approx([150, 200, 220, 280], abs=2)]
    assert [records[name].important is None for name in NAMES] == [False] * 4 + [True]

    # The corrections follow a photo that was exported again, and no other of its name.
    save(blotches(0, (800, 600)).point(lambda value: 1.05 * value), Path("shoot", NAMES[0]))
    save(blotches(9, (400, 300)), Path("shoot", NAMES[1]))
    assert "made for another photo" in ipd(*build, "--out", "again").err
    records = {record.name: record for record in read_dataset(Path("again")).records}
    assert records.keys() == {NAMES[0], *NAMES[2:]}
    assert (records[NAMES[0]].boxes[records[NAMES[0]].targets] / 2).tolist() == [RIGHT]

    ipd("annotate", "shoot", *boxes, "--report", code=1)
    Review(page, "annotated/earlier/report.html").open(NAMES[2])
    expect(page.locator("#photo img")).to_have_js_property("naturalWidth", 400)


def test_the_crop_command_gives_the_previewed_crop_and_a_report_with_the_decisions(ipd, new_page):
    save(Image.open(TWO_MEN), "shoot/men.jpg")
    save(Image.new("RGB", (400, 300), "grey"), "shoot/void.jpg")
    save(Image.new("RGB", (400, 300), "white"), "shoot/blank.jpg")
    ipd("annotate", "shoot", "--report", "--no-draw", "--crop", "4:5")
    review = Review(new_page(), "annotated/report.html")
    review.open("void.jpg")
    review.press("0")
    review.open("blank.jpg")
    review.press("0")
    review.open("men.jpg")
    review.press("2")
    preview = Image.open(io.BytesIO(review.page.locator("#crop .window").screenshot()))
    review.open("void.jpg")
    review.draw((50, 50, 150, 170))
    saved = labels(review)

    ipd(*shlex.split(review.text("#crop-command"))[1:], "--report")
    crop = Image.open("shoot-checked-crops/crops/4x5/men.jpg")
    small = (np.asarray(one.convert("L").resize((16, 20)), float) for one in (preview, crop))
    assert abs(np.subtract(*small)).mean() < 3
    later = Review(new_page(), "shoot-checked-crops/report.html")
    assert (later.text("#checked"), later.text("#unsaved")) == ("3 of 3 checked", "")
    assert labels(later) == labels(Review(review.page, "shoot-checked-crops/report.html")) == saved


def labels(review):
    return sorted(tuple(row.values())[:6] for row in review.rows())
