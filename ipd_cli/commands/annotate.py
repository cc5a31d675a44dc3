"""ipd annotate"""

import math
import re
from collections import Counter
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Exit, Option

from ipd_cli.commands import options
from ipd_cli.commands.console import command_line, plural, say, show, show_json, show_table
from ipd_cli.errors import UsageError
from ipd_cli.model.shipped import SHIPPED
from ipd_cli.utils.fs import lock_folder, newest

if TYPE_CHECKING:
    from ipd_cli.annotation.pipeline import Result
    from ipd_cli.inference.prediction import Prediction
    from ipd_cli.inference.predictor import Predictor
    from ipd_cli.media.discovery import Shoot

TABLES_UP_TO = 3  # photos; more get a line each
SHOWN_PEOPLE = 10
VERDICTS = ("nobody stands out", "one stands out", "two stand out", "several stand out")


def parse_ratio(text: str) -> float:
    width, *height = re.split("[:x/]", text.lower().replace(",", "."), maxsplit=1)
    try:
        ratio = float(width) / float(height[0]) if height else float(width)
    except ValueError, ZeroDivisionError:
        ratio = math.nan
    if not 0.01 <= ratio <= 100:
        raise BadParameter("write it as width:height, such as 1:1, 4:5 or 16:9")
    return ratio


def run(
    paths: Annotated[
        list[Path],
        Argument(metavar="PATH...", help="Photos, videos, folders or patterns.", readable=False),
    ],
    model: options.Model = "bundled",
    people: options.People = None,
    detector: options.Detector = None,
    boxes: Annotated[
        Path | None, Option(metavar="FILE", help="Your own boxes: a CSV of image,x1,y1,x2,y2.")
    ] = None,
    keep_leads: Annotated[
        bool, Option("--keep-leads", help="Take the leads from --boxes, where it marks them.")
    ] = False,
    crop: Annotated[
        float | None, Option(metavar="W:H", parser=parse_ratio, help="Also crop on the lead.")
    ] = None,
    report: Annotated[
        bool, Option("--report", help="Also write a page on which to correct the model.")
    ] = False,
    no_draw: Annotated[bool, Option("--no-draw", help="Write no marked pictures.")] = False,
    size: Annotated[int, Option(min=64, metavar="PIXELS", help="A picture's longest side.")] = 2048,
    every: Annotated[
        float, Option(min=0.001, metavar="SECONDS", help="Between a video's ranked frames.")
    ] = 0.5,
    device: options.Device = "auto",
    out: Annotated[Path, Option(metavar="DIR", help="Where the results go.")] = Path("annotated"),
    as_json: options.Json = False,
) -> None:
    """Find the people in photos or videos, rank them, and draw the result."""
    from ipd_cli.annotation.labels import given_labels
    from ipd_cli.annotation.pipeline import Pipeline, Writer
    from ipd_cli.annotation.writers import PictureFolder
    from ipd_cli.annotation.writers.html import REPORT, HtmlWriter
    from ipd_cli.annotation.writers.images import ImageWriter
    from ipd_cli.annotation.writers.tables import TableWriter
    from ipd_cli.annotation.writers.video import VideoWriter
    from ipd_cli.inference.predictor import Predictor
    from ipd_cli.media.discovery import find_inputs, is_video

    if keep_leads and not boxes:
        raise UsageError("--keep-leads goes only with --boxes.")
    shoot = find_inputs(paths, out)
    videos = sum(is_video(one.path) for one in shoot.inputs)
    if videos and (crop or report):
        say(f"--crop and --report leave out {plural(videos, 'video')}.", "yellow")
    report = report and videos < len(shoot.inputs)

    predictor, labels = Predictor(model, people=people, detector=detector, device=device), {}
    if boxes:
        if not people and len(predictor.model.card.default_kinds) > 1:
            raise UsageError("Say what the boxes show: --people faces or --people bodies.")
        labels = given_labels(boxes, predictor.kind, shoot.inputs, keep_leads)
    _introduce(predictor, len(labels), len(shoot.inputs))

    pictures = PictureFolder(out)
    writers: list[Writer] = [ImageWriter(pictures, None if no_draw else size, crop, report)]
    if not no_draw:
        writers.append(VideoWriter(pictures, size))
    writers.append(TableWriter(out))
    if report:
        saved_at = boxes.stat().st_mtime if boxes else 0
        checked = {
            name: saved_at for name, one in labels.items() if one.label.important is not None
        }
        texts = _report_texts(shoot.root, predictor, crop or 1)
        writers.append(HtmlWriter(out, predictor.kind, crop or 1, checked, texts))
    with lock_folder(out, wait=True):
        results = Pipeline(predictor, writers, labels, every)(shoot.inputs)
        failures = _show_results(results, shoot, predictor, as_json)
    say(f"Open {out / REPORT} to check the results." if report else f"The results are in {out}.")
    if failures:
        raise Exit(1)


def _report_texts(root: Path, predictor: Predictor, ratio: float) -> dict[str, str]:
    model, name = predictor.model, f"{root.name.lstrip('-.')}-checked".lstrip("-")
    images = root.relative_to(Path.cwd()) if root.is_relative_to(Path.cwd()) else root
    if str(images).startswith("-"):  # or it would be taken for an option
        images = root
    shape = "{}:{}".format(*Fraction(ratio).limit_denominator(1000).as_integer_ratio())
    people = "--people", predictor.kind, "--detector", predictor.detector
    leads = "--model", model.address, "--boxes", "corrections.csv", "--keep-leads"
    sources = "--images", images, "--labels", "corrections.csv"
    commands: dict[str, list[object]] = {
        "crop": ["annotate", images, *people, *leads, "--crop", shape, "--out", f"{name}-crops"],
        "build": ["build-dataset", name, *sources, *people],
        "train": ["train", "--init", model.address],
    }
    texts = {key: command_line(["ipd", *words]) for key, words in commands.items()}
    return texts | {"title": root.name, "model": model.name, "ratio": shape}


def _introduce(predictor: Predictor, with_boxes: int, inputs: int) -> None:
    from ipd_cli.model.checkpoint import FILENAME, RUNS

    model, found = predictor.model, f"found by {predictor.detector}"
    if with_boxes == inputs:
        found = "in your boxes"
    elif with_boxes:
        found = f"in your boxes, or {found} in the {plural(inputs - with_boxes, 'file')} without"
    say(f"Model {model.name}, on {predictor.kind} {found}.")
    if model.name == "bundled":
        say(f"{model.card.terms} For paid work, add --model open.")
    elif model.card.terms:
        say(model.card.terms)
    if predictor.detector == "bundled" and "bundled" not in {o.name for o in model.card.origins}:
        say("The bundled detector is for non-commercial use only; --detector open is not.")
    if model.name == "bundled" and newest(RUNS, FILENAME):
        say("To use your own newest run, add --model latest.")
    if model.card.synthetic:
        say("This model knows only synthetic drawings; it cannot judge real photos.", "yellow")


def _show_results(
    results: Iterable[Result], shoot: Shoot, predictor: Predictor, as_json: bool
) -> int:
    """Print each result as it comes, then a summary. Returns how many failed."""
    few = len(shoot.inputs) <= TABLES_UP_TO
    none_found = f"no {predictor.kind} found"
    tally: Counter[str] = Counter()
    for result in results:
        if as_json:
            show_json(result.as_dict())
        if not (prediction := result.prediction):
            tally["failed"] += 1
            say(f"{result.input.path}: {result.error}.", "red")
            continue
        verdict = VERDICTS[min(len(prediction.leads), 3)] if prediction.people else none_found
        tally[verdict] += 1
        if result.reused:
            tally["reused from an earlier run"] += 1
        if result.renamed:
            tally["numbered, since another file had the name"] += 1
        if not as_json:
            _show(result, prediction, verdict, with_table=few and result.time is None)
        written = [str(path) for use, path in result.files.items() if use != "preview"]
        if few and written:
            say(f"Wrote {' and '.join(written)}")

    if not few or shoot.others:
        endings = sorted({path.suffix.lower() or "no extension" for path in shoot.others})
        tally[f"neither photo nor video ({', '.join(endings[:8])})"] = len(shoot.others)
        counts = (f"{what.capitalize()}: {count:,}" for what, count in tally.items() if count)
        say(f"{'; '.join(counts)}.")
    only_faces = predictor.detector not in SHIPPED
    if tally["no faces found"] and only_faces and "bodies" in predictor.model.card.calibrations:
        say("Where no face shows, try --people bodies.")
    return tally["failed"]


def _show(result: Result, prediction: Prediction, verdict: str, with_table: bool) -> None:
    if prediction.people:
        verdict = f"{plural(len(prediction.people), 'person', 'people')}, {verdict}"
        if prediction.confidence is not None:
            verdict += f" (chance of a lead: {prediction.confidence:.0%})"
    when = "" if result.time is None else f" at {result.time:.2f} s"
    show(f"{result.input.path}{when}: {verdict}")
    if with_table and prediction.people:
        rows = (
            (f"{rank} lead" if p.important else rank, f"{p.score:.2f}", *map(round, p.box))
            for rank, p in enumerate(prediction.people[:SHOWN_PEOPLE], 1)
        )
        show_table(("Rank", "Score", "x1", "y1", "x2", "y2"), rows)
        if (more := len(prediction.people) - SHOWN_PEOPLE) > 0:
            show(f"and {more} more, which --json lists")
