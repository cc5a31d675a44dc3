"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ipd_cli import choices

Dataset = Annotated[str | None, Argument(help="A name or folder.  [default: the newest]")]
Datasets = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="A name or folder; repeat it for several.  [default: the newest]"),
]
People = Annotated[choices.Kind | None, Option(help="What the boxes show.")]
Detector = Annotated[
    str | None,
    Option(
        metavar="NAME", help="bundled, mtcnn (faces), a YOLO model, a weights file, or hf:MODEL."
    ),
]
Device = Annotated[
    str, Option(metavar="D", help="auto (a GPU if there is one), cpu, cuda:N or mps.")
]
Model = Annotated[
    str, Option(metavar="RUN", help="A run's folder, latest for the newest run, or bundled.")
]
Preset = Annotated[
    choices.Preset | None,
    Option(help="fast (the default) suits a CPU; paper is the published network, for a GPU."),
]
Config = Annotated[Path | None, Option(metavar="FILE", help="A TOML file of any settings.")]
Epochs = Annotated[int | None, Option(min=1, help="[default: the preset's]")]
Split = Annotated[choices.Split, Option(help="The photos to measure on.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
