"""The authors' releases: EMS and ENCAA, or the MS and NCAA sets that they extend."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

from ipd_cli.choices import Kind
from ipd_cli.dataset.candidates import Candidate
from ipd_cli.dataset.formats.ems import read_ems
from ipd_cli.dataset.formats.ms import read_ms
from ipd_cli.dataset.naming import attach
from ipd_cli.dataset.recipes import Recipe
from ipd_cli.dataset.sources.archive import unpack
from ipd_cli.dataset.sources.folder import from_folder
from ipd_cli.dataset.store import Skipped
from ipd_cli.errors import IpdError
from ipd_cli.listing import files_under

EXTENDED: dict[str, Kind] = {"MSexpand_DSFD.npy": "faces", "ENCAA.npy": "bodies"}
ORIGINAL = "annotations.mat"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Release:
    items: list[Candidate | Skipped]
    extended: bool  # EMS or ENCAA themselves, with the paper's splits


def read_release(source: Path, recipe: Recipe, store: Path) -> Release:
    found = [
        path
        for path in files_under(_open(source, recipe, store))
        if path.name in (*EXTENDED, ORIGINAL)
    ]
    if not found:
        raise IpdError(f"{source} holds none of {', '.join(EXTENDED)} and {ORIGINAL}.")
    # The release that fits the recipe, and an extended set before its original.
    path = min(
        found, key=lambda path: (EXTENDED.get(path.name) != recipe.people, path.name in EXTENDED)
    )
    extended = path.name in EXTENDED
    kind, labels = (EXTENDED[path.name], read_ems(path)) if extended else read_ms(path)
    if kind != recipe.people:
        raise IpdError(
            f"{source} has boxes of {kind}, not {recipe.people}. Is it the right release?"
        )

    images = [folder for folder in path.parents[1].iterdir() if folder.name.lower() == "images"]
    if not images:
        raise IpdError(f"{path.parents[1]} has no images folder beside {path.parent.name}.")
    items: list[Candidate | Skipped] = []
    unlisted = 0
    for item in attach(labels, from_folder(images[0])):
        if isinstance(item, Skipped):
            items.append(item)
        elif item.label.boxes is None:
            unlisted += 1
        else:
            split = None if recipe.resplit and not extended else item.label.split
            items.append(replace(item, label=replace(item.label, split=split)))
    if unlisted:
        log.info("%d photos in %s are not part of %s.", unlisted, images[0], path.name)
    return Release(items, extended)


def _open(source: Path, recipe: Recipe, store: Path) -> Path:
    """The release's folder. Its archive may be at `source`, beside it, or alone inside it."""
    contents = [path for path in source.glob("*") if not path.name.startswith(".")]
    for archive in (
        source,
        source.with_name(f"{source.name}.zip"),
        *contents[: len(contents) == 1],
    ):
        if archive.is_file() and (not contents or archive in contents):
            return unpack(archive, store)
    if contents:
        return source
    download = f" Download it from {recipe.download} and" if recipe.download else " Please"
    raise IpdError(
        f"There is no release at {source}.{download} put the zip or its contents there, or name it "
        "with --from. Two recipes need nothing from you: coco-events (real photos, which it "
        "downloads) and demo (synthetic)."
    )
