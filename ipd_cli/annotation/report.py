"""report.html: a gallery that opens from disk, in which people correct the model."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ipd_cli.annotation.annotator import Result
from ipd_cli.dataset.alignment import detail_hash
from ipd_cli.dataset.stamp import Stamp, look_of
from ipd_cli.files import superseding
from ipd_cli.photos import open_photo
from ipd_cli.prediction import Prediction
from ipd_cli.predictor import Predictor
from ipd_cli.shell import command_line

FILENAME = "report.html"


def certainty(prediction: Prediction) -> float:
    """0 for a toss-up, whether over there being a lead or over who it is; 1 for no doubt."""
    of_subject = 1 if prediction.confidence is None else abs(2 * prediction.confidence - 1)
    if len(prediction.people) < 2 or not prediction.has_subject:
        return of_subject
    first, second = (person.score for person in prediction.people[:2])
    return min(of_subject, 1 - second / first if first else 0)


def reported(
    results: Iterable[Result], out: Path, root: Path, predictor: Predictor
) -> Iterator[Result]:
    photos, failures = [], []
    for result in results:
        if result.error:
            failures.append((result.input.name, result.error))
        elif result.prediction and "preview" in result.files:
            photos.append(_entry(result, result.prediction, out))
        yield result

    from jinja2 import Environment, PackageLoader

    images = root.relative_to(Path.cwd()) if root.is_relative_to(Path.cwd()) else root
    name = f"{root.name.lstrip('-.')}-checked".lstrip("-")
    build = "ipd", "build-dataset", name, "--images", str(images), "--labels", "corrections.csv"
    template = Environment(loader=PackageLoader(__package__, "page"), autoescape=True).get_template(
        FILENAME
    )
    page = template.render(
        title=root.name,
        model=predictor.model.name,
        kind=predictor.kind,
        command=command_line(
            [*build, "--people", predictor.kind, "--detector", predictor.detector]
        ),
        photos=sorted(photos, key=lambda photo: photo["certainty"]),
        failures=failures,
    )
    with superseding(out / FILENAME) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")


def _entry(result: Result, prediction: Prediction, out: Path) -> dict[str, Any]:
    preview = result.files["preview"]
    image = open_photo(preview, at_least=400).image
    return {
        "name": result.input.name,
        "id": f"{prediction.kind}-{result.digest[:20]}",
        "preview": quote(os.fsencode(preview.relative_to(out).as_posix())),
        "stamp": str(Stamp(prediction.size, look_of(image), result.digest, detail_hash(image))),
        "size": prediction.size,
        "boxes": [person.box for person in prediction.people],
        "leads": len(prediction.leads),
        "certainty": round(certainty(prediction), 3),
    }
