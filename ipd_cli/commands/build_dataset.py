"""ipd build-dataset"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ipd_cli.commands import options
from ipd_cli.commands.console import plural, say, show, show_json, show_table, suggest

EXAMPLES = 5  # of skipped items, in the closing summary


def run(
    name: Annotated[str, Argument(help="A recipe, such as demo, or a name for your own set.")],
    images: Annotated[Path | None, Option(metavar="DIR", help="A folder of photos.")] = None,
    labels: Annotated[
        Path | None, Option(metavar="FILE", help="A CSV of image,x1,y1,x2,y2,important[,split].")
    ] = None,
    people: options.People = None,
    detector: options.Detector = None,
    seed: Annotated[int | None, Option(min=0, help="Seeds the split.  [default: 0]")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="[default: datasets/NAME]")] = None,
    device: options.Device = "auto",
    as_json: options.Json = False,
) -> None:
    """Make a dataset from photos and, for some of them, labels."""
    from ipd_cli.dataset.build import build_dataset
    from ipd_cli.dataset.recipes import load_recipe
    from ipd_cli.dataset.store import HOME

    flags = {
        "images": images,
        "labels": labels,
        "people": people,
        "detector": detector,
        "seed": seed,
    }
    folder = out or HOME / name
    built = build_dataset(name, load_recipe(name, flags), folder, device)

    counts = built.dataset.counts() | {"skipped": len(built.skipped)}
    if as_json:
        show_json(counts)
    else:
        show(f"{built.dataset.about.title} is in {folder}")
        show_table(("", "Photos"), ((part.replace("_", " "), n) for part, n in counts.items()))
    if built.skipped:
        say(
            f"Skipped {plural(len(built.skipped), 'item')}; see {folder / 'skipped.csv'}.", "yellow"
        )
        for skipped in built.skipped[:EXAMPLES]:
            say(f"  {skipped.item}: {skipped.reason}")
    if counts["labelled_train"]:
        suggest("train", "--dataset", out or name)
    else:
        say("No photo is labelled yet. Add --labels to train on this set.")
