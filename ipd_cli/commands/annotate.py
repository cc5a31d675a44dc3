"""ipd annotate"""

import math
import re
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Exit, Option

from ipd_cli.commands import options
from ipd_cli.commands.console import plural, say
from ipd_cli.errors import UsageError


def parse_ratio(text: str) -> float:
    try:
        width, height = map(
            float, [*re.split("[:x/]", text.lower().replace(",", "."), maxsplit=1), "1"][:2]
        )
        ratio = width / height
    except (ValueError, ZeroDivisionError):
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
        bool, Option("--report", help="Also write a gallery in which to correct the model.")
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
    from ipd_cli.annotation.inputs import find_inputs
    from ipd_cli.videos import is_video

    if keep_leads and not boxes:
        raise UsageError("--keep-leads goes only with --boxes.")
    shoot = find_inputs(paths, out)
    videos = sum(is_video(one.path) for one in shoot.inputs)
    if videos and (crop or report):
        say(
            f"--crop and --report are for photos, and leave out {plural(videos, 'video')}.",
            "yellow",
        )
    report = report and videos < len(shoot.inputs)

    from ipd_cli.annotation.annotator import Annotator, Options
    from ipd_cli.annotation.given_boxes import given_boxes
    from ipd_cli.annotation.records import recorded
    from ipd_cli.annotation.report import FILENAME, reported
    from ipd_cli.commands.verdicts import introduce, show_results
    from ipd_cli.folders import in_turn
    from ipd_cli.predictor import Predictor

    predictor = Predictor(model, people=people, detector=detector, device=device)
    if boxes and not people and len(predictor.model.card.default_kinds) > 1:
        raise UsageError("Say what the boxes show: --people faces or --people bodies.")
    given = given_boxes(boxes, predictor.kind, shoot.inputs, keep_leads) if boxes else {}
    introduce(predictor, len(given), len(shoot.inputs))

    annotator = Annotator(predictor, Options(out, not no_draw, size, crop, report, every, given))
    with in_turn(out):
        results = recorded(annotator(shoot.inputs), out)
        if report:
            results = reported(results, out, shoot.root, predictor)
        failures = show_results(results, shoot, predictor, as_json)
    say(f"Open {out / FILENAME} to check the results." if report else f"The results are in {out}.")
    if failures:
        raise Exit(1)
