"""The review page, made without a model and driven as a user would drive it."""

import csv
import io
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from ipd_cli.annotation.pipeline import Result
from ipd_cli.annotation.writers.html import HtmlWriter
from ipd_cli.inference.prediction import Person, Prediction
from ipd_cli.media.discovery import Input
from ipd_cli.media.hashing import sha256_of
from tests.helpers import blotches, save

SIZE = 800, 600
BOXES = [(80, 120, 200, 280), (340, 120, 440, 260), (620, 140, 640, 166)]
MISSED = 300, 380, 420, 540


def write_report(photos, folder="out"):
    """`photos` has each name's number of people and of leads. "a copy" has the content of "a"."""
    results = []
    for seed, (name, (count, leads)) in enumerate(photos.items()):
        scores = [0.9 if rank < leads else 0.1 for rank in range(count)]
        people = (Person(BOXES[n], score, score > 0.5, n) for n, score in enumerate(scores))
        prediction = Prediction(*SIZE, "faces", leads > 0, None, tuple(people))
        files = {"preview": save(blotches(seed), Path(folder, "previews", f"{seed}.jpg"))}
        result, sha256 = Result.of(Input(Path(name), name)), sha256_of(name.removesuffix(" copy"))
        results.append(replace(result, prediction=prediction, sha256=sha256, files=files))
    list(
        HtmlWriter(Path(folder), "faces", 1, "wide", {}, {"title": "shoot", "ratio": "1:1"})(
            results
        )
    )
    return Path(folder, "report.html")


class Review:
    def __init__(self, page, path):
        self.page = page
        page.goto(Path(path).resolve().as_uri())

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def point(self, x, y):
        """On the screen, of a point of the photo."""
        photo = self.page.locator("#photo").bounding_box()
        scale = photo["width"] / self.page.evaluate(self._SIZE)[0]
        return photo["x"] + scale * x, photo["y"] + scale * y

    def centre(self, box):
        return self.point((box[0] + box[2]) / 2, (box[1] + box[3]) / 2)

    def drag(self, start, end):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end)
        self.page.mouse.up()

    def draw(self, box):
        self.drag(self.point(*box[:2]), self.point(*box[2:]))

    def swipe(self, start, end):
        screen = self.page.context.new_cdp_session(self.page)
        for kind, places in {"touchStart": [start], "touchMove": [end], "touchEnd": []}.items():
            points = [dict(zip("xy", self.point(*place), strict=True)) for place in places]
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    def open(self, name):
        if self.page.locator("#viewer").is_visible():
            self.press("g")
        self.page.get_by_title(name, exact=True).press("Enter")

    def shown(self):
        """The name of the photo in view, and its flags as they should be saved."""
        name, flags, is_checked = self.page.evaluate(
            """[document.querySelector("#viewer .name").textContent,
            [...document.querySelectorAll("#photo .mark")].map(m => +m.matches(".lead")).join(""),
            document.querySelector("#viewer .verdict").textContent.startsWith("✓")]"""
        )
        return name, (flags or "0") if is_checked else "-" * len(flags)

    def download(self, button="#save"):
        with self.page.expect_download() as download:
            self.page.locator(button).press("Enter")
        download.value.save_as(download.value.suggested_filename)
        return Path(download.value.suggested_filename)

    def rows(self):
        return list(csv.DictReader(io.StringIO(self.download().read_text("utf-8-sig"))))

    def saved(self):
        """Each photo's flags, with - for an empty one."""
        flags = defaultdict(str)
        for row in self.rows():
            flags[row["image"]] += row["important"] or "-"
        return flags

    def load(self, path):
        """Returns what the page says of it."""
        self.page.evaluate('document.querySelector("#message").hidden = true')
        self.page.locator("#file").set_input_files(path)
        self.page.locator("#message").wait_for()
        return self.text("#message span")

    def text(self, selector):
        return self.page.locator(selector).text_content()

    _SIZE = """JSON.parse(document.querySelector("#report").textContent).photos
        .find(photo => photo.name === document.querySelector("#viewer .name").textContent).size"""
