"""A folder of photos."""

from pathlib import Path

from ipd_cli.dataset.labels import Candidate
from ipd_cli.errors import IpdError
from ipd_cli.media.discovery import files_under, is_photo, without_own_pictures


def from_folder(folder: Path) -> list[Candidate]:
    if not folder.is_dir():
        raise IpdError(f"{folder} is not a folder. Name the photos' folder with --images.")
    photos = list(filter(is_photo, files_under(folder)))
    if not (paths := without_own_pictures(photos) or photos):
        raise IpdError(f"{folder} holds no photos.")
    return [Candidate(path.relative_to(folder).as_posix(), path, str(folder)) for path in paths]
