"""ipd export"""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from ipd_cli.commands import options
from ipd_cli.commands.console import plural, show
from ipd_cli.utils.fs import new_folder, output_folder, staged_dir


def run(
    dataset: options.Dataset = None,
    form: Annotated[Literal["coco", "yolo"], Option("--format")] = "coco",
    out: Annotated[Path | None, Option(metavar="DIR", help="[default: exports/NAME]")] = None,
) -> None:
    """Write a dataset in COCO's or YOLO's format, for other tools.

    Example: ipd export gala --format yolo
    """
    from ipd_cli.dataset.formats import WRITERS
    from ipd_cli.dataset.store import find_dataset, read_dataset
    from ipd_cli.utils.progress import track

    data = read_dataset(find_dataset(dataset))
    for record in track(data.records, "Checking photos"):
        record.check_unchanged()
    folder = new_folder(out, Path("exports", f"{data.info.name}-{form}"))
    with staged_dir(folder) as partial:
        WRITERS[form](data, output_folder(partial))
    show(f"{plural(len(data.records), 'photo')} of {data.info.title} are in {folder}")
