"""ipd annotate"""

import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Exit, Option

from ipd_cli.commands import options
from ipd_cli.commands.console import command_line, say
from ipd_cli.errors import UsageError
from ipd_cli.types import Framing
from ipd_cli.utils.fs import lock_folder

if TYPE_CHECKING:
    from ipd_cli.inference.predictor import Predictor
    from ipd_cli.render.crop import Shape

PATHS = "Photos, videos, folders or patterns; - reads a list of them from stdin."
CROP = "Also crop on the lead, to a ratio (4:5) or to pixels (1080x1350); repeat it for more."


def run(
    paths: Annotated[list[Path], Argument(metavar="PATH", help=PATHS, readable=False)],
    model: options.Model = "bundled",
    people: options.People = None,
    detector: options.Detector = None,
    boxes: Annotated[
        Path | None, Option(metavar="FILE", help="Your own boxes: a CSV of image,x1,y1,x2,y2.")
    ] = None,
    keep_leads: Annotated[
        bool, Option("--keep-leads", help="Take the leads from --boxes, where it marks them.")
    ] = False,
    crop: Annotated[list[str] | None, Option(metavar="W:H|WxH", help=CROP)] = None,
    framing: Annotated[Framing, Option(help="How close a photo's crop goes.")] = "wide",
    xmp: Annotated[
        bool, Option("--xmp", help="Also write sidecars with the faces, the lead and the crops.")
    ] = False,
    report: Annotated[
        bool, Option("--report", help="Also write a page on which to correct the model.")
    ] = False,
    no_draw: Annotated[bool, Option("--no-draw", help="Write no marked pictures.")] = False,
    size: Annotated[int, Option(min=64, metavar="PIXELS", help="A picture's longest side.")] = 2048,
    every: Annotated[
        float, Option(min=0.001, metavar="SECONDS", help="Between a video's ranked frames.")
    ] = 0.5,
    device: options.Device = "auto",
    ray: Annotated[
        str | None, Option(metavar="ADDRESS", help="Work on this Ray cluster, or on a local one.")
    ] = None,
    out: Annotated[Path, Option(metavar="DIR", help="Where the results go.")] = Path("annotated"),
    as_json: options.Json = False,
) -> None:
    """Find the people in photos or videos, rank them, and draw the result.

    Example: ipd annotate shoot --crop 4:5 --report
    """
    from ipd_cli.annotation.pipeline import Pipeline, Writer, through
    from ipd_cli.annotation.writers import PictureFolder
    from ipd_cli.annotation.writers.crops import CropWriter
    from ipd_cli.annotation.writers.html import REPORT, HtmlWriter
    from ipd_cli.annotation.writers.images import ImageWriter
    from ipd_cli.annotation.writers.tables import TableWriter
    from ipd_cli.annotation.writers.xmp import XmpWriter
    from ipd_cli.commands.annotate_output import introduce, show_results
    from ipd_cli.inference.predictor import Predictor
    from ipd_cli.media.discovery import find_inputs, is_video

    shapes = _shapes(crop or [])
    if keep_leads and not boxes:
        raise UsageError("--keep-leads goes only with --boxes.")
    if framing != "wide" and not (shapes or report):
        raise UsageError("--framing goes only with --crop.")
    shoot = find_inputs(_with_stdin(paths), out)
    videos = sum(is_video(one.path) for one in shoot.inputs)
    if videos and (xmp or report or framing != "wide"):
        say("--xmp, --report and --framing apply to photos, not to videos.", "yellow")
    report = report and videos < len(shoot.inputs)

    predictor, labels = Predictor(model, people=people, detector=detector, device=device), {}
    if boxes:
        from ipd_cli.annotation.labels import given_labels

        if not people and len(predictor.model.card.default_kinds) > 1:
            raise UsageError("Say what the boxes show: --people faces or --people bodies.")
        labels = given_labels(boxes, predictor.kind, shoot.inputs, keep_leads)
    introduce(predictor, len(labels), len(shoot.inputs))

    folder, long_side = PictureFolder(out), None if no_draw else size
    of_each_input: list[Writer] = [ImageWriter(folder, long_side, report)]
    if shapes:
        of_each_input.append(CropWriter(folder, shapes, framing))
    if xmp:
        of_each_input.append(XmpWriter(folder))
    if videos:
        from ipd_cli.annotation.writers.video import VideoWriter

        of_each_input.append(VideoWriter(folder, long_side, shapes))
    of_all_inputs: list[Writer] = [TableWriter(out, shapes)]
    if report:
        saved_at = boxes.stat().st_mtime if boxes else 0
        checked = {n: saved_at for n, one in labels.items() if one.label.important is not None}
        previewed = shapes or _shapes(["1:1"])
        texts = _report_texts(shoot.root, predictor, previewed, framing)
        of_all_inputs.append(
            HtmlWriter(out, predictor.kind, previewed[0].ratio, framing, checked, texts)
        )

    pipeline = Pipeline(predictor, of_each_input, labels, every)
    with lock_folder(out, wait=True):
        if ray:
            from ipd_cli.annotation.cluster import on_ray

            results = on_ray(ray, pipeline, shoot.inputs)
        else:
            results = pipeline(shoot.inputs)
        failures = show_results(through(of_all_inputs, results), shoot, predictor, as_json)
    say(f"Open {out / REPORT} to check the results." if report else f"The results are in {out}.")
    if failures:
        raise Exit(1)


def _shapes(texts: list[str]) -> list[Shape]:
    from ipd_cli.render.crop import Shape

    try:
        return [Shape.parse(text) for text in dict.fromkeys(texts)]
    except ValueError as error:
        raise BadParameter(str(error), param_hint="'--crop'") from error


def _with_stdin(paths: list[Path]) -> list[Path]:
    """For -, a path on each line, or between the zeros of `find -print0`."""
    if Path("-") not in paths:
        return paths
    text = os.fsdecode(sys.stdin.buffer.read()).removeprefix("\ufeff")
    if re.search("[\1-\10]", text):
        raise UsageError("- reads a list of paths from stdin, not a photo or a video.")
    lines = text.split("\0") if "\0" in text else text.replace("\r", "\n").split("\n")
    if not (listed := [Path(line) for line in lines if line.strip()]):
        raise UsageError("- reads a list of paths from stdin, but that was empty.")
    place = paths.index(Path("-"))
    return paths[:place] + listed + paths[place + 1 :]


def _report_texts(
    root: Path, predictor: Predictor, shapes: list[Shape], framing: Framing
) -> dict[str, str]:
    model, name = predictor.model, f"{root.name.lstrip('-.')}-checked".lstrip("-")
    images = root.relative_to(Path.cwd()) if root.is_relative_to(Path.cwd()) else root
    if str(images).startswith("-"):  # or it would be taken for an option
        images = root
    crops = [word for shape in shapes for word in ("--crop", shape.text)]
    if framing != "wide":
        crops += "--framing", framing
    people = "--people", predictor.kind, "--detector", predictor.detector
    leads = "--model", model.address, "--boxes", "corrections.csv", "--keep-leads"
    sources = "--images", images, "--labels", "corrections.csv"
    commands: dict[str, list[object]] = {
        "crop": ["annotate", images, *people, *leads, *crops, "--out", f"{name}-crops"],
        "build": ["build-dataset", name, *sources, *people],
        "train": ["train", "--init", model.address],
    }
    texts = {key: command_line(["ipd", *words]) for key, words in commands.items()}
    return texts | {"title": root.name, "model": model.name, "ratio": shapes[0].text}
