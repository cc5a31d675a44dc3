"""Options that several commands share."""

from typing import Annotated, Literal

from typer import Option

People = Annotated[Literal["faces", "bodies"] | None, Option(help="What the boxes show.")]
Detector = Annotated[
    str | None, Option(metavar="NAME", help="What finds the people: mtcnn, for faces.")
]
Device = Annotated[
    str, Option(metavar="D", help="auto (a GPU if there is one), cpu, cuda:N or mps.")
]
Model = Annotated[
    str, Option(metavar="RUN", help="A run's folder, latest for the newest run, or bundled.")
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
