"""Unpacking a zip archive that may be hostile."""

import shutil
import zipfile
import zlib
from pathlib import Path, PureWindowsPath

from ipd_cli.digests import digest_of
from ipd_cli.errors import IpdError
from ipd_cli.folders import filling, output_folder
from ipd_cli.progress import track

MAX_GIGABYTES = 200  # unpacked
MAX_MEMBERS = 1_000_000
MAX_EXPANSION = 100  # photos hardly compress, so more than this is a zip bomb


def unpack(path: Path, store: Path) -> Path:
    """The folder under `store` that holds the archive's contents; it is unpacked only once."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            key = digest_of(*((member.filename, member.CRC) for member in members))
            folder = store / f"{path.stem}-{key[:12]}"
            if not folder.exists():
                _check(path, members, shutil.disk_usage(output_folder(store)).free)
                with filling(folder) as partial:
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
