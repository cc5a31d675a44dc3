"""The marked video and the reframed ones. Every frame is written, not only the ranked ones."""

import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import IO

from PIL import Image

from ipd_cli.annotation.pipeline import Result
from ipd_cli.annotation.writers import PictureFolder, output_name
from ipd_cli.errors import PhotoError
from ipd_cli.inference.prediction import Prediction
from ipd_cli.inference.tracking import Moment, between
from ipd_cli.media.hashing import sha256_of
from ipd_cli.media.image import shrink
from ipd_cli.media.video import Frame, read_frames, write_video
from ipd_cli.render.crop import Shape
from ipd_cli.render.draw import draw_prediction
from ipd_cli.render.reframe import Camera
from ipd_cli.utils.parallel import prefetch_map


class Timeline:
    """A video's moments in a temporary file, so that memory does not grow with its length."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def append(self, moment: Moment) -> None:
        pickle.dump(moment, self._file)

    def __iter__(self) -> Iterator[Moment]:
        self._file.seek(0)
        with suppress(EOFError):
            while True:
                yield pickle.load(self._file)


@dataclass(frozen=True)
class VideoWriter:
    folder: PictureFolder
    long_side: int | None  # of the marked video, if one is wanted
    shapes: Sequence[Shape]

    def __call__(self, results: Iterable[Result]) -> Iterator[Result]:
        for source, frames in groupby(results, lambda result: result.input):
            first = next(frames)
            if first.time is None:
                yield first
                continue
            with tempfile.TemporaryFile() as file:
                timeline, key = Timeline(file), ""
                for result in chain([first], frames):
                    if result.prediction and result.time is not None:
                        timeline.append(Moment(result.time, result.shot, result.prediction))
                        key = sha256_of(key, result.key)
                    yield result
                try:
                    for name, setting, write in () if result.error else self._videos():
                        target = name / output_name(source, ".mp4")
                        write = partial(write, source.path, timeline)
                        self.folder.add(source, target, sha256_of(key, setting), write)
                except PhotoError as error:
                    yield Result.of(source, error.reason)

    def _videos(self) -> Iterator[tuple[Path, object, Callable[..., None]]]:
        if self.long_side:
            yield Path(), self.long_side, partial(_write_marked, self.long_side)
        for shape in self.shapes:
            yield Path("crops", shape.folder), shape.pixels, partial(_write_reframed, shape)


def _write_marked(long_side: int, source: Path, timeline: Timeline, target: Path) -> None:
    def drawn(item: tuple[Frame, Moment, Moment]) -> Frame:
        frame, before, after = item
        prediction, light = glided(before, after, frame.time)
        return replace(
            frame, image=draw_prediction(shrink(frame.image, long_side), prediction, light)
        )

    frames = prefetch_map(drawn, _with_neighbours(read_frames(source), timeline))
    write_video(target, frames, source, is_preview=True)


def _write_reframed(shape: Shape, source: Path, timeline: Timeline, target: Path) -> None:
    camera = Camera(timeline, shape.ratio)

    def cropped(frame: Frame) -> Frame:
        image = frame.image.crop(camera(round(frame.time, 3)))
        return replace(
            frame, image=image.resize(shape.pixels or image.size, Image.Resampling.BICUBIC)
        )

    write_video(target, prefetch_map(cropped, read_frames(source)), source)


def _with_neighbours(
    frames: Iterable[Frame], timeline: Iterable[Moment]
) -> Iterator[tuple[Frame, Moment, Moment]]:
    """Each frame, with the moments before and after it. At the end of a shot they are the same."""
    moments = iter(timeline)
    before, after = next(moments), next(moments, None)
    for frame in frames:
        while after and after.time <= round(frame.time, 3):
            before, after = after, next(moments, None)
        yield frame, before, after if after and after.shot == before.shot else before


def glided(before: Moment, after: Moment, time: float) -> tuple[Prediction, list[float]]:
    """The nearer moment's people, on their way along their tracks, and how brightly each is lit."""
    near, far = sorted((before, after), key=lambda moment: abs(moment.time - time))
    share = 0 if near is far else max(0, (time - near.time) / (far.time - near.time))
    later = {person.track: person for person in far.prediction.people}
    people, light = [], []
    for person in near.prediction.people:
        there = later.get(person.track, replace(person, important=False))
        people.append(between(person, there, share))
        light.append((1 - share) * person.important + share * there.important)
    return replace(near.prediction, people=tuple(people)), light
