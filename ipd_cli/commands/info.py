"""ipd info"""

from pathlib import Path
from typing import Annotated

from typer import Option

from ipd_cli.commands import options
from ipd_cli.commands.console import plural, say, show, show_json, show_table
from ipd_cli.utils.fs import atomic_write, require_empty


def run(
    dataset: options.Dataset = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="[default: DATASET/info]")] = None,
    as_json: options.Json = False,
) -> None:
    """Count a dataset's photos and people, and draw a histogram and a contact sheet.

    Example: ipd info gala
    """
    from ipd_cli.dataset.stats import plot_crowds, sample_sheet
    from ipd_cli.dataset.store import find_dataset, read_dataset, read_skipped
    from ipd_cli.media.image import as_jpeg

    data = read_dataset(find_dataset(dataset))
    if out:
        require_empty(out)
    folder = out or data.folder / "info"
    skipped = read_skipped(data.folder)
    if as_json:
        show_json(data.summary(skipped))
    else:
        show(f"{data.info.title}, in {data.folder}")
        rows = []
        for part, records in data.parts().items():
            people = sum(len(record.boxes) for record in records)
            nobody = "" if part == "unlabelled" else f"{sum(not r.has_lead for r in records):,}"
            rows.append((part.replace("_", " "), f"{len(records):,}", f"{people:,}", nobody))
        show_table(("", "Photos", "People", "Nobody stands out"), rows)
        show(f"{plural(len(skipped), 'item')} skipped. {data.info.terms}".strip())
    plot_crowds(data, folder / "people-per-photo.png")
    atomic_write(folder / "contact-sheet.jpg", as_jpeg(sample_sheet(data)))
    say(f"The histogram and the contact sheet are in {folder}.")
