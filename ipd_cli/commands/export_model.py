"""ipd export-model"""

from pathlib import Path
from typing import Annotated

from typer import Option

from ipd_cli.commands import options
from ipd_cli.commands.console import say, show
from ipd_cli.errors import UsageError


def run(
    out: Annotated[Path, Option(metavar="FILE.onnx", help="The file to write.")],
    model: options.Model = "bundled",
    people: options.People = None,
    detector: options.Detector = None,
    as_float: Annotated[
        bool, Option("--float", help="Without int8: larger, but only of standard operators.")
    ] = False,
) -> None:
    """Write one ONNX file that goes from a photo's pixels to boxes, scores and the verdict.

    Example: ipd export-model --model open --out ipd.onnx
    """
    from ipd_cli.model.checkpoint import load_model

    if out.suffix.lower() != ".onnx" or out.is_dir():
        raise UsageError(f"--out should name a file that ends in .onnx, not {out}.")
    loaded = load_model(model)
    kind = people or loaded.card.default_kinds[0]
    loaded.calibration(kind)  # refuses a kind that it does not know
    detector = detector or loaded.card.detector(kind)
    say(f"Exporting {loaded.name}, on {kind} found by {detector}. It takes about a minute.")
    from ipd_cli.inference.standalone import export_model

    if terms := export_model(loaded, kind, detector, not as_float, out):
        say(terms)
    show(f"{out}: {out.stat().st_size / 1e6:.0f} MB")
