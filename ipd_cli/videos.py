"""The one video reader: upright frames, in order, with their times."""

import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath

from PIL import Image

from ipd_cli.errors import PhotoError

SUFFIXES = re.compile(r"\.(mp4|m4v|mov|avi|mkv|webm|mpe?g|m2?ts|wmv|flv|3gp)", re.I)


@dataclass(frozen=True)
class Frame:
    time: float  # seconds
    image: Image.Image


def is_video(path: PurePath) -> bool:
    return bool(SUFFIXES.fullmatch(path.suffix))


def read_frames(path: Path, every: float) -> Iterator[Frame]:
    """The first frame of each `every` seconds.

    Seeking lands on the wrong frame when the frame rate varies, so all frames are decoded.
    """
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # quiet: faults are raised below
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    import cv2

    video = cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG)
    try:
        video.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # its default differs between releases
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
    finally:
        video.release()
