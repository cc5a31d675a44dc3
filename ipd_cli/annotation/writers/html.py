"""report.html: a gallery that opens from disk, in which people correct the model."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

lazy from jinja2 import Environment, PackageLoader

from ipd_cli.annotation.pipeline import Result
from ipd_cli.inference.prediction import Prediction
from ipd_cli.media.hashing import Stamp
from ipd_cli.media.image import open_photo
from ipd_cli.utils.fs import atomic_write, keep_earlier

REPORT = "report.html"


def certainty(prediction: Prediction) -> float:
    """0 for a toss-up, whether over there being a lead or over who it is; 1 for no doubt."""
    of_subject = 1 if prediction.confidence is None else abs(2 * prediction.confidence - 1)
    if len(prediction.people) < 2 or not prediction.has_subject:
        return of_subject
    first, second = (person.score for person in prediction.people[:2])
    return min(of_subject, 1 - second / first if first else 0)


@dataclass(frozen=True)
class HtmlWriter:
    """It shows the previews of an `ImageWriter` that comes before it."""

    out: Path
    about: dict[str, str]  # title, model, kind, and the command that builds on the corrections

    def __call__(self, results: Iterable[Result]) -> Iterator[Result]:
        photos, failures = [], []
        for result in results:
            if result.error:
                failures.append((result.input.name, result.error))
            elif result.prediction and "preview" in result.files:
                photos.append(_entry(result, result.prediction, self.out))
            yield result

        templates = Environment(loader=PackageLoader(__package__, "page"), autoescape=True)
        photos.sort(key=lambda photo: photo["certainty"])
        page = templates.get_template(REPORT).render(self.about, photos=photos, failures=failures)
        atomic_write(self.out / REPORT, page.encode(errors="replace"), keep_earlier)


def _entry(result: Result, prediction: Prediction, out: Path) -> dict[str, Any]:
    preview = result.files["preview"]
    image = open_photo(preview, at_least=400).image
    return {
        "name": result.input.name,
        "id": f"{prediction.kind}-{result.sha256[:20]}",
        "preview": quote(os.fsencode(preview.relative_to(out).as_posix())),
        "stamp": str(Stamp.of(image, prediction.size, result.sha256)),
        "size": prediction.size,
        "boxes": [person.box for person in prediction.people],
        "leads": len(prediction.leads),
        "certainty": round(certainty(prediction), 3),
    }
