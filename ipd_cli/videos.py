"""Reading and writing video: upright frames, in order, with their times."""

import math
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from PIL import Image

from ipd_cli.errors import IpdError, PhotoError

SUFFIXES = re.compile(r"\.(mp4|m4v|mov|avi|mkv|webm|mpe?g|m2?ts|wmv|flv|3gp)", re.I)

# OpenCV reads these when it is first used. We report faults ourselves.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")


@dataclass(frozen=True)
class Frame:
    time: float  # seconds
    image: Image.Image


def is_video(path: PurePath) -> bool:
    return bool(SUFFIXES.fullmatch(path.suffix))


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import cv2

    video = cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG)
    try:
        video.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # its default differs between releases
        yield video
    finally:
        video.release()


def frame_rate(path: Path) -> float:
    """On average, and within reason."""
    import cv2

    with _opened(path) as video:
        return min(max(video.get(cv2.CAP_PROP_FPS), 1), 60)


def read_frames(path: Path, every: float) -> Iterator[Frame]:
    """The first frame of each `every` seconds.

    Seeking lands on the wrong frame when the frame rate varies, so all frames are decoded.
    """
    import cv2

    with _opened(path) as video:
        decoded, last_interval, time = 0, -1, 0.0
        while video.grab():
            decoded += 1
            time = video.get(cv2.CAP_PROP_POS_MSEC) / 1000
            if (interval := math.floor(time / every + 1e-6)) > last_interval:
                last_interval = interval
                pixels = cv2.cvtColor(video.retrieve()[1], cv2.COLOR_BGR2RGB)
                yield Frame(round(time, 3), Image.fromarray(pixels))
        if not decoded:
            raise PhotoError(
                path, "not a video that can be read" if path.exists() else "no such file"
            )
        # The count is only an estimate in some containers, so the length must disagree as well.
        count = video.get(cv2.CAP_PROP_FRAME_COUNT)
        if decoded < 0.9 * count and time + 1 < 0.9 * count / video.get(cv2.CAP_PROP_FPS):
            raise PhotoError(path, f"the video is damaged after {time:.1f} s")


def write_video(path: Path, frames: Iterable[Frame], rate: float) -> None:
    """MPEG-4 without sound. Frames are repeated or dropped as needed to keep their times."""
    import cv2

    video, written = cv2.VideoWriter(), 0
    try:
        for frame in frames:
            if not written:
                video.open(str(path), cv2.VideoWriter.fourcc(*"mp4v"), rate, frame.image.size)
            while written <= max(0, round(frame.time * rate)):
                video.write(cv2.cvtColor(np.asarray(frame.image), cv2.COLOR_RGB2BGR))
                written += 1
    finally:
        video.release()
    with _opened(path) as result:  # the writer reports no failure, not even a full disk
        if result.get(cv2.CAP_PROP_FRAME_COUNT) != written:
            raise IpdError(f"Could not write a video in {path.parent}. Is the disk full?")
