"""report.html: a page that opens from disk, on which people correct the model."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from ipd_cli.annotation.pipeline import Result
from ipd_cli.boxes import SAME_PERSON_IOU
from ipd_cli.inference.prediction import Prediction
from ipd_cli.media.hashing import Stamp
from ipd_cli.media.image import open_photo
from ipd_cli.render.crop import Rectangle
from ipd_cli.types import Framing, Kind
from ipd_cli.utils.fs import atomic_write, keep_earlier

REPORT = "report.html"
CLOSE_CALL = 0.2  # certainty
# The page previews the crop of any one of so many top-ranked people, and of any pair of so many.
CROPPED_ALONE, CROPPED_IN_PAIRS = 6, 3


def certainty(prediction: Prediction) -> float:
    """0 for a toss-up, whether over there being a lead or over any one person; 1 for no doubt."""
    chances = [one.score if one.important else 1 - one.score for one in prediction.people]
    if (confidence := prediction.confidence) is not None:
        chances.append(confidence if prediction.has_subject else 1 - confidence)
    return max(0, 2 * min(chances, default=1) - 1)


@dataclass(frozen=True)
class HtmlWriter:
    """It shows the previews of an `ImageWriter` that comes before it."""

    out: Path
    kind: Kind
    ratio: float  # of the crops that it previews
    framing: Framing
    checked: Mapping[str, float]  # when the leads of some photos were given, by their names
    texts: dict[str, str]  # title, model, ratio, and the commands to crop, build and train

    def __call__(self, results: Iterable[Result]) -> Iterator[Result]:
        from jinja2 import Environment, PackageLoader

        photos, failures = [], []
        for result in results:
            if result.error:
                failures.append((result.input.name, result.error))
            elif result.prediction and "preview" in result.files:
                photos.append(self._entry(result, result.prediction))
            yield result

        templates = Environment(loader=PackageLoader(__package__, "page"), autoescape=True)
        report = {"kind": self.kind, "sameIou": SAME_PERSON_IOU[self.kind], "photos": photos}
        page = templates.get_template(REPORT).render(self.texts, report=report, failures=failures)
        atomic_write(self.out / REPORT, page.encode(errors="replace"), keep_earlier)

    def _entry(self, result: Result, prediction: Prediction) -> dict[str, Any]:
        preview, name = result.files["preview"], result.input.name
        image = open_photo(preview, at_least=400).image
        leads = [person.box for person in prediction.leads]
        sureness, given = certainty(prediction), None
        if name in self.checked:
            given = {"decision": {"leads": leads, "added": []}, "time": 1000 * self.checked[name]}
        return {
            "name": name,
            "id": f"{prediction.kind}-{result.sha256[:20]}",
            "preview": quote(os.fsencode(preview.relative_to(self.out).as_posix())),
            "stamp": str(Stamp.of(image, prediction.size, result.sha256)),
            "size": prediction.size,
            "boxes": [person.box for person in prediction.people],
            "leads": len(leads),
            "given": given,
            "certainty": round(sureness, 3),
            "isCloseCall": sureness < CLOSE_CALL,
            "crops": _likely_crops(prediction, self.ratio, self.framing),
        }


def _likely_crops(prediction: Prediction, ratio: float, framing: Framing) -> dict[str, Rectangle]:
    """By the ranks of the leads, as in "0,2"."""
    ranks = range(len(prediction.people))
    answers = {(), tuple(ranks[: len(prediction.leads)])}
    answers |= {*combinations(ranks[:CROPPED_ALONE], 1), *combinations(ranks[:CROPPED_IN_PAIRS], 2)}
    return {
        ",".join(map(str, leads)): prediction.with_leads(np.isin(ranks, leads)).crop_box(
            ratio, framing
        )
        for leads in sorted(answers)
    }
