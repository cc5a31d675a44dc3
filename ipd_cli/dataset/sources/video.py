"""Frames of videos, sampled by time and kept on disk for the next build."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from ipd_cli.dataset.labels import Candidate
from ipd_cli.dataset.store import Skipped
from ipd_cli.errors import IpdError, PhotoError
from ipd_cli.media.discovery import files_under, is_video, without_own_pictures
from ipd_cli.media.hashing import sha256_file, sha256_of
from ipd_cli.media.image import as_jpeg
from ipd_cli.media.video import Frame, read_frames
from ipd_cli.utils.fs import output_folder, staged_dir
from ipd_cli.utils.progress import track

# A frame is new when this share of its pixels has changed by this much. Counting pixels notices
# small players before a fixed camera, whom a perceptual hash or a mean difference would miss.
CHANGED_SHARE = 0.003
CHANGED_BY = 20
VERSION = 2  # of how frames are decoded; those of other versions are not used


def from_videos(source: Path, every: float, store: Path) -> Iterator[Candidate | Skipped]:
    """Frames are named `clip.mp4/000012.500.jpg`, which keeps them together in any later build."""
    videos = [source] if source.is_file() else list(filter(is_video, files_under(source)))
    if not videos:
        raise IpdError(f"{source} holds no videos.")
    for video in track(without_own_pictures(videos), "Sampling videos"):
        name = video.name if video == source else video.relative_to(source).as_posix()
        folder = output_folder(store) / sha256_of(sha256_file(video), every, VERSION)[:20]
        try:
            if not folder.exists():
                with staged_dir(folder) as partial:
                    for frame in _distinct(read_frames(video, every)):
                        (partial / f"{frame.time:010.3f}.jpg").write_bytes(as_jpeg(frame.image, 95))
        except PhotoError as error:
            yield Skipped(name, error.reason)
            continue
        # A file given alone may have any extension, but its frames must be known for a video's.
        name = name if is_video(video) else f"{name}.mp4"
        for path in files_under(folder):
            yield Candidate(f"{name}/{path.name}", path, str(video))


def _distinct(frames: Iterable[Frame]) -> Iterator[Frame]:
    last = None
    for frame in frames:
        grey = np.asarray(frame.image.convert("L").resize((128, 72)), dtype=np.int16)
        if last is None or (abs(grey - last) > CHANGED_BY).mean() > CHANGED_SHARE:
            last = grey
            yield frame
