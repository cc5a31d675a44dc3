"""Options that several commands share, and a rule for all options."""

import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand, TyperOption

from ipd_cli import types

RATIO = "--labelled-ratio", "--labeled-ratio"
Dataset = Annotated[
    str | None, Argument(metavar="DATASET", help="A name or folder.  [default: the newest]")
]
_DATASETS = "A name or folder; repeat it for several.  [default: the newest]"
Datasets = Annotated[list[str] | None, Option(metavar="NAME", help=_DATASETS)]
People = Annotated[types.Kind | None, Option(help="What the boxes show.")]
_DETECTORS = "bundled, open, mtcnn (faces), a YOLO model, a weights file, or hf:MODEL."
Detector = Annotated[str | None, Option(metavar="NAME", help=_DETECTORS)]
Device = Annotated[str, Option(metavar="D", help="auto (a GPU if any), cpu, cuda:N or mps.")]
_MODELS = "bundled, open (for paid work), latest (the newest run) or a run."
Model = Annotated[str, Option(metavar="RUN", help=_MODELS)]
_PRESETS = "fast (the default) suits a CPU; paper is the published network, for a GPU."
Preset = Annotated[types.Preset | None, Option(help=_PRESETS)]
Config = Annotated[Path | None, Option(metavar="FILE", help="A TOML file of any settings.")]
Epochs = Annotated[int | None, Option(min=1, metavar="N", help="[default: the preset's]")]
Split = Annotated[types.Split, Option(help="The photos to measure on.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]


class Command(TyperCommand):
    """Refuses an option that takes one value and is given two. Typer would keep the last."""

    def get_help(self, ctx: Any) -> str:
        """Without the Python type that Typer puts after each argument's name."""
        pattern = re.compile(r"<str>|<list\[Path\]>")
        return pattern.sub(lambda found: " " * len(found[0]), super().get_help(ctx))

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            single = isinstance(option, TyperOption) and not (option.multiple or option.is_flag)
            if single and count > 1 and not ctx.resilient_parsing:
                ctx.fail(f"{option.opts[0]} is given {count} times, but takes one value.")
        return super().parse_args(ctx, args)
