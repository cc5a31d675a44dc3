"""Options that several commands share."""

from typing import Annotated, Literal

from typer import Argument, Option

Dataset = Annotated[str | None, Argument(help="A name or folder.  [default: the newest]")]
People = Annotated[Literal["faces", "bodies"] | None, Option(help="What the boxes show.")]
Detector = Annotated[
    str | None,
    Option(metavar="NAME", help="mtcnn (faces), a YOLO model or weights file, or hf:MODEL."),
]
Device = Annotated[
    str, Option(metavar="D", help="auto (a GPU if there is one), cpu, cuda:N or mps.")
]
Model = Annotated[
    str, Option(metavar="RUN", help="A run's folder, latest for the newest run, or bundled.")
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
