"""ipd annotate"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from ipd_cli.commands import options
from ipd_cli.commands.console import plural, say, show, show_json, show_table

if TYPE_CHECKING:
    from ipd_cli.prediction import Prediction
    from ipd_cli.predictor import Predictor

SHOWN_PEOPLE = 10
PICTURE_SIDE = 2048


def run(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Photos.")],
    model: options.Model = "bundled",
    people: options.People = None,
    detector: options.Detector = None,
    device: options.Device = "auto",
    out: Annotated[Path, Option(metavar="DIR", help="Where the pictures go.")] = Path("annotated"),
    as_json: options.Json = False,
) -> None:
    """Find the people in photos, rank them, and draw the result."""
    from ipd_cli.drawing import draw_prediction
    from ipd_cli.errors import PhotoError
    from ipd_cli.files import write_new
    from ipd_cli.photos import as_jpeg, open_photo, shrink
    from ipd_cli.predictor import Predictor

    predictor = Predictor(model, people=people, detector=detector, device=device)
    _introduce(predictor)
    failed = False
    for path in paths:
        try:
            photo = open_photo(path)
        except PhotoError as error:
            failed = True
            say(str(error), "red")
            if as_json:
                show_json({"image": str(path), "error": error.reason})
            continue
        prediction = predictor(photo)
        picture = draw_prediction(shrink(photo.image, PICTURE_SIDE), prediction, predictor.kind)
        saved = write_new(out / f"{path.stem}.jpg", as_jpeg(picture))
        if as_json:
            show_json({"image": str(path), **prediction.as_dict()})
        else:
            _show(path, prediction, predictor)
        say(f"Drew {saved}")
    if failed:
        raise Exit(1)


def _introduce(predictor: Predictor) -> None:
    from ipd_cli.files import newest
    from ipd_cli.model.checkpoint import FILENAME, RUNS

    model = predictor.model
    say(f"Model {model.name}, on {predictor.kind} found by {predictor.detector_name}.")
    if model.name == "bundled" and newest(RUNS, FILENAME):
        say("To use your own newest run, add --model latest.")
    if model.card.synthetic:
        say("This model knows only synthetic drawings; it cannot judge real photos.", "yellow")


def _show(path: Path, prediction: Prediction, predictor: Predictor) -> None:
    if not prediction.people:
        show(f"{path}: no {predictor.kind} found")
        return
    verdict = ("nobody stands out", "one stands out", "two stand out")[len(prediction.leads)]
    if prediction.confidence is not None:
        verdict += f" (chance of a lead: {prediction.confidence:.0%})"
    show(f"{path}: {plural(len(prediction.people), 'person', 'people')}, {verdict}")
    rows = (
        (f"{rank}{' lead' * person.important}", f"{person.score:.2f}", *map(round, person.box))
        for rank, person in enumerate(prediction.people[:SHOWN_PEOPLE], 1)
    )
    show_table(("Rank", "Score", "x1", "y1", "x2", "y2"), rows)
    if (more := len(prediction.people) - SHOWN_PEOPLE) > 0:
        show(f"and {more} more, which --json lists")
