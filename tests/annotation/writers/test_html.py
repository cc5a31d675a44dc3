import shlex
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from ipd_cli.annotation.writers.html import certainty
from ipd_cli.dataset.store import read_dataset
from ipd_cli.inference.prediction import Person, Prediction
from tests.helpers import blotches, save, write

NAMES = ["=1+1.jpg", "<img src=x onerror=alert(1)>.jpg", 'day 2/Zoë "#1" 50%.png', "d.jpg", "e.jpg"]
LEFT, RIGHT = [40, 60, 120, 160], [260, 60, 340, 160]


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        faults = []
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("request", lambda r: r.url.startswith(("file:", "blob:")) or faults.append(r))
        yield page
        assert not faults


def test_close_calls_of_either_sort_are_uncertain():
    def of(confidence, *scores):
        people = tuple(Person((0, 0, 1, 1), score, False, 0) for score in scores)
        return certainty(Prediction(9, 9, "faces", confidence >= 0.5, confidence, people))

    assert max(of(0.52, 0.5, 0.01), of(0.99, 0.9, 0.88)) < 0.1
    assert min(of(0.99, 0.9, 0.01), of(0.01, 0.02, 0.02)) > 0.9


def test_mark_reload_save_and_import(ipd, page):
    rows = ["image,x1,y1,x2,y2"]
    for seed, name in enumerate(NAMES):
        save(blotches(seed, (400, 300)), Path("shoot", name))
        rows += ['"{}",{},{},{},{}'.format(name.replace('"', '""'), *box) for box in (LEFT, RIGHT)]
    write("shoot/<b>.jpg", "")
    boxes = "--boxes", write("boxes.csv", "\n".join(rows)), "--people", "faces"
    ipd("annotate", "shoot", *boxes, "--report", code=1)
    page.goto(Path("annotated/report.html").resolve().as_uri())
    expect(page.locator("details li")).to_have_text("<b>.jpg: the file is empty")
    order = page.evaluate("[...gallery.children].map(card => card.photo.certainty)")
    assert order == sorted(order)

    def card(number):
        return page.locator("figure").filter(has_text=NAMES[number])

    def point(number, x, y):
        card(number).scroll_into_view_if_needed()
        photo = card(number).locator(".photo").bounding_box()
        return photo["x"] + x * photo["width"] / 400, photo["y"] + y * photo["height"] / 300

    page.mouse.click(*point(0, 300, 100))
    card(1).focus()
    page.keyboard.press("0")
    card(2).focus()
    page.keyboard.press("1")
    card(2).focus()
    page.keyboard.press("Shift+Digit2")
    page.mouse.move(*point(3, 150, 200))
    page.mouse.down()
    page.mouse.move(*point(3, 220, 280))
    page.mouse.up()
    card(4).get_by_text("Agree").click()
    page.keyboard.press("u")

    page.reload()
    expect(page.locator("#count")).to_have_text("4 checked")
    card(2).scroll_into_view_if_needed()
    expect(card(2).locator("img")).to_have_js_property("naturalWidth", 400)
    with page.expect_download() as download:
        page.get_by_text("Save corrections").click()
    download.value.save_as(download.value.suggested_filename)
    assert "'=1+1.jpg" in Path("corrections.csv").read_text(encoding="utf-8")

    build = shlex.split(page.locator("code").first.inner_text())[1:]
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
    page.goto(Path("annotated/earlier/report.html").resolve().as_uri())
    expect(card(2).locator("img")).to_have_js_property("naturalWidth", 400)
