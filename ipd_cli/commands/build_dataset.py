"""ipd build-dataset"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ipd_cli.commands import options
from ipd_cli.commands.console import plural, say, show, show_json, show_table, suggest

EXAMPLES = 5  # of skipped items, in the closing summary


def run(
    name: Annotated[
        str, Argument(metavar="NAME", help="ems, encaa, coco-events, demo, or a name of your own.")
    ],
    release: Annotated[
        Path | None, Option("--from", metavar="PATH", help="The authors' release: zip or folder.")
    ] = None,
    images: Annotated[Path | None, Option(metavar="DIR", help="A folder of photos.")] = None,
    labels: Annotated[
        Path | None, Option(metavar="PATH", help="A CSV, or a COCO or YOLO export or its folder.")
    ] = None,
    urls: Annotated[Path | None, Option(metavar="FILE", help="A list of photos' URLs.")] = None,
    videos: Annotated[Path | None, Option(metavar="PATH", help="A video or a folder.")] = None,
    people: options.People = None,
    detector: options.Detector = None,
    min_people: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Skip unlabelled photos with fewer.  [default: 2]"),
    ] = None,
    every: Annotated[
        float | None, Option(min=0.001, metavar="SECONDS", help="Between frames.  [default: 1]")
    ] = None,
    allow_private_hosts: Annotated[
        bool, Option("--allow-private-hosts", help="Download from non-public addresses too.")
    ] = False,
    seed: Annotated[
        int | None, Option(min=0, metavar="N", help="Seeds the split.  [default: 0]")
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="[default: datasets/NAME]")] = None,
    device: options.Device = "auto",
    as_json: options.Json = False,
) -> None:
    """Make a dataset from photos, videos, URLs or the authors' releases.

    Example: ipd build-dataset gala --images shoot --labels people.csv --people faces
    """
    from ipd_cli.dataset.build import build_dataset
    from ipd_cli.dataset.recipes import load_recipe
    from ipd_cli.dataset.store import HOME, read_skipped

    sources = {"release": release, "images": images, "urls": urls, "videos": videos}
    settings = {"people": people, "detector": detector, "min_people": min_people, "every": every}
    recipe = load_recipe(name, sources | settings | {"labels": labels, "seed": seed})
    folder = out or HOME / name
    dataset = build_dataset(name, recipe, folder, device, allow_private_hosts)
    skipped = read_skipped(folder)

    counts = dataset.summary(skipped)
    if as_json:
        show_json(counts)
    else:
        show(f"{dataset.info.title} is in {folder}")
        show_table(("", "Photos"), ((part.replace("_", " "), n) for part, n in counts.items()))
    if skipped:
        say(f"Skipped {plural(len(skipped), 'item')}; see {folder / 'skipped.csv'}.", "yellow")
        for one in skipped[:EXAMPLES]:
            say(f"  {one.item}: {one.reason}")
    if counts["labelled_train"]:
        suggest("train", "--dataset", out or name)
    elif counts["test"]:
        suggest("eval", "--model", "bundled", "--dataset", out or name)
    elif recipe.labels:
        say(f"No training photo is labelled. Mark the leads in {recipe.labels} as important.")
    else:
        say("No photo is labelled yet. Add --labels to train on this set.")
