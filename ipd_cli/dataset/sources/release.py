"""The authors' releases: EMS and ENCAA, or the MS and NCAA sets that they extend."""

import shutil
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from ipd_cli.dataset.filenames import attach, from_folder
from ipd_cli.dataset.formats.releases import read_ems, read_ms
from ipd_cli.dataset.labels import Offered
from ipd_cli.dataset.recipes import Recipe
from ipd_cli.dataset.store import Skipped
from ipd_cli.errors import IpdError, log
from ipd_cli.media.discovery import files_under
from ipd_cli.media.hashing import sha256_of
from ipd_cli.types import Kind
from ipd_cli.utils.fs import output_folder, staged_dir
from ipd_cli.utils.progress import track

EXTENDED: dict[str, Kind] = {"MSexpand_DSFD.npy": "faces", "ENCAA.npy": "bodies"}
ORIGINAL = "annotations.mat"
MAX_GIGABYTES = 200  # unpacked
MAX_MEMBERS = 1_000_000
MAX_EXPANSION = 100  # photos hardly compress, so more than this is a zip bomb


def read_release(source: Path, recipe: Recipe, store: Path) -> tuple[Offered, bool]:
    """Its photos, and whether it is EMS or ENCAA themselves, with the paper's splits."""
    files = files_under(_open(source, recipe, store))
    found = [path for path in files if path.name in (*EXTENDED, ORIGINAL)]
    if not found:
        raise IpdError(f"{source} holds none of {', '.join(EXTENDED)} and {ORIGINAL}.")
    # The release that fits the recipe, and an extended set before its original.
    path = min(found, key=lambda p: (EXTENDED.get(p.name) != recipe.people, p.name in EXTENDED))
    extended = path.name in EXTENDED
    kind, labels = (EXTENDED[path.name], read_ems(path)) if extended else read_ms(path)
    if kind != recipe.people:
        raise IpdError(f"{source} has boxes of {kind}, not {recipe.people}. Is it the right one?")

    images = [folder for folder in path.parents[1].iterdir() if folder.name.lower() == "images"]
    if not images:
        raise IpdError(f"{path.parents[1]} has no images folder beside {path.parent.name}.")
    items: Offered = []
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
    return items, extended


def _open(source: Path, recipe: Recipe, store: Path) -> Path:
    """The release's folder. Its archive may be at `source`, beside it, or alone inside it."""
    contents = [path for path in source.glob("*") if not path.name.startswith(".")]
    if len(contents) == 1 and contents[0].is_file():
        return unpack(contents[0], store)
    if contents:
        return source
    for archive in (source, source.with_name(f"{source.name}.zip")):
        if archive.is_file():
            return unpack(archive, store)
    download = f" Download it from {recipe.download} and" if recipe.download else " Please"
    raise IpdError(
        f"There is no release at {source}.{download} put the zip or its contents there, or name it "
        "with --from. Two recipes need nothing from you: coco-events (real photos, which it "
        "downloads) and demo (synthetic)."
    )


def unpack(path: Path, store: Path) -> Path:
    """The folder under `store` that holds the archive's contents; it is unpacked only once."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            key = sha256_of(*((member.filename, member.CRC) for member in members))
            folder = store / f"{path.stem}-{key[:12]}"
            if not folder.exists():
                _check(path, members, shutil.disk_usage(output_folder(store)).free)
                with staged_dir(folder) as partial:
                    for member in track(members, f"Unpacking {path.name}"):
                        archive.extract(member, partial)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise IpdError(
            f"{path} cannot be unpacked as a zip archive ({error}). "
            "Download it again, or unpack it yourself and name the folder."
        ) from error
    return folder


def _check(path: Path, members: list[zipfile.ZipInfo], free: int) -> None:
    for member in members:
        name = PureWindowsPath(member.filename)  # knows both kinds of slash, and drives
        if name.anchor or ".." in name.parts:
            raise IpdError(f"{path} is refused: {member.filename} lies outside its folder.")
    size = sum(member.file_size for member in members)  # zipfile never reads past these
    allowed = min(MAX_GIGABYTES * 10**9, max(10**8, MAX_EXPANSION * path.stat().st_size))
    if size > allowed or len(members) > MAX_MEMBERS:
        raise IpdError(
            f"{path} is refused: {len(members):,} files of {size / 1e9:.1f} GB is over the limit "
            "for an archive of its size. If you trust it, unpack it and name the folder."
        )
    if size > free:
        raise IpdError(f"{path} unpacks to {size / 1e9:.1f} GB. Free that much on this disk.")
