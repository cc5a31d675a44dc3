"""Read, predict, write. Photos and the frames of videos take the same way, in order."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import batched, chain, groupby, tee
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self

from ipd_cli import __version__
from ipd_cli.boxes import Boxes
from ipd_cli.errors import PhotoError
from ipd_cli.inference.prediction import Prediction
from ipd_cli.inference.predictor import Predictor
from ipd_cli.inference.tracking import Moment, steadied
from ipd_cli.media.discovery import Input, is_video
from ipd_cli.media.hashing import sha256_file, sha256_of
from ipd_cli.media.image import Photo, as_photo, open_photo
from ipd_cli.render.crop import Rectangle
from ipd_cli.utils.cache import Cache
from ipd_cli.utils.hardware import batches_in_flight
from ipd_cli.utils.parallel import Lazy, prefetch_map
from ipd_cli.utils.progress import track

if TYPE_CHECKING:
    from ipd_cli.annotation.labels import GivenLabel


@dataclass(frozen=True)
class Result:
    """Of a photo, or of a frame of a video. Each stage fills in some more, unless it has failed."""

    input: Input
    photo: Lazy[Photo]  # never decoded if everything is reused
    time: float | None = None  # of a frame
    shot: int = 0  # counts the cuts before it
    sha256: str = ""  # of the input's file
    key: str = ""  # stands for that, the model, and all else that changes the prediction
    prediction: Prediction | None = None
    reused: bool = False
    files: dict[str, Path] = field(default_factory=dict)  # by their use, such as "picture"
    crops: dict[str, Rectangle] = field(default_factory=dict)  # by each --crop as it was typed
    split_pair: list[str] = field(default_factory=list)  # the crops that cannot hold both leads
    enlarged: int = 0  # crops
    replaced: int = 0  # crops, whose forerunners are now in earlier/
    error: str = ""

    @classmethod
    def of(cls, source: Input, error: str = "") -> Self:
        return cls(source, Lazy(partial(open_photo, source.path)), error=error)

    @property
    def renamed(self) -> bool:
        """Whether a file got a numbered name, since a different one had its own."""
        stem = Path(self.input.name).stem
        written = (path.name for use, path in self.files.items() if use != "preview")
        return not all(name.startswith(f"{stem}.") for name in written)

    def as_dict(self) -> dict[str, Any]:
        answer = self.prediction.as_dict() if self.prediction else {"error": self.error}
        time = {} if self.time is None else {"time": self.time}
        crops = {"crops": self.crops, "split_pair": self.split_pair} if self.crops else {}
        return {"image": str(self.input.path), **time, **answer, **crops}


class Writer(Protocol):
    def __call__(self, results: Iterable[Result]) -> Iterator[Result]:
        """Write an output, and pass each result on: as it is, with more `files`, or as failed."""


def through(writers: Iterable[Writer], results: Iterator[Result]) -> Iterator[Result]:
    for writer in writers:
        results = writer(results)
    return results


def attempt(stage: Callable[[Result], Result], result: Result) -> Result:
    try:
        return result if result.error else stage(result)
    except PhotoError as error:
        return Result.of(result.input, error.reason)


class ResultCache:
    def __init__(self) -> None:
        self._cache = Cache("results")

    def get(self, key: str) -> Prediction | None:
        stored = self._cache.get(key)
        return Prediction.from_dict(json.loads(stored)) if stored else None

    def put(self, key: str, prediction: Prediction) -> None:
        self._cache.put(key, json.dumps(prediction.as_dict()).encode())


@dataclass(frozen=True)
class Pipeline:
    predictor: Predictor
    writers: Sequence[Writer]
    labels: Mapping[str, GivenLabel]  # by the inputs' names
    every: float  # seconds between a video's ranked frames
    cache: ResultCache = field(default_factory=ResultCache)

    def __call__(self, inputs: Sequence[Input]) -> Iterator[Result]:
        pending = chain.from_iterable(map(self._photo_or_frames, track(inputs, "Annotating")))
        read = prefetch_map(partial(attempt, self._read), pending)
        batches = batched(read, self.predictor.batch_size)
        threads = batches_in_flight(self.predictor.device)
        predicted = chain.from_iterable(prefetch_map(self._predict, batches, threads))
        return through(self.writers, _steadied(predicted))

    def _photo_or_frames(self, source: Input) -> Iterator[Result]:
        try:
            if is_video(source.path):
                yield from self._frames(source)
            else:
                yield Result.of(source)
        except PhotoError as error:
            yield Result.of(source, error.reason)

    def _frames(self, video: Input) -> Iterator[Result]:
        """Their times are cached, so that a video whose frames all have results is not decoded."""
        from ipd_cli.media.video import read_frames

        result = replace(Result.of(video), sha256=_sha256(video.path))
        known, key = Cache("frame-times"), sha256_of(__version__, result.sha256, self.every)
        times = json.loads(known.get(key) or "[]")
        frames = [replace(result, time=time, shot=shot) for time, shot in times]
        if frames and all(self._from_cache(frame).reused for frame in frames):
            yield from map(self._from_cache, frames)
            return
        times = []
        for frame in read_frames(video.path, self.every, by_shot=True):
            times.append((round(frame.time, 3), frame.shot))
            photo = Lazy(partial(as_photo, frame.image))
            yield replace(result, time=times[-1][0], shot=frame.shot, photo=photo)
        known.put(key, json.dumps(times).encode())

    def _from_cache(self, result: Result) -> Result:
        label = self.labels.get(result.input.name)
        sha256 = result.sha256 or _sha256(result.input.path)
        key = sha256_of(sha256, result.time, self.predictor.identity, label and label.identity())
        earlier = self.cache.get(key)
        return replace(result, sha256=sha256, key=key, prediction=earlier, reused=bool(earlier))

    def _read(self, result: Result) -> Result:
        result = result if result.reused else self._from_cache(result)
        if not result.reused:
            photo = result.photo.get()
            if label := self.labels.get(result.input.name):
                label.check(photo, result.sha256)
        return result

    def _predict(self, batch: Sequence[Result]) -> list[Result]:
        new = [result for result in batch if not (result.error or result.reused)]
        answers = self.predictor.predict((r.photo.get() for r in new), map(self._boxes, new))
        finished = (attempt(partial(self._finish, next(answers)), result) for result in new)
        return [result if result.error or result.reused else next(finished) for result in batch]

    def _boxes(self, result: Result) -> Boxes | None:
        label = self.labels.get(result.input.name)
        return label.people(result.photo.get()) if label else None

    def _finish(self, answer: Prediction | PhotoError, result: Result) -> Result:
        if isinstance(answer, PhotoError):
            raise answer
        if label := self.labels.get(result.input.name):
            answer = label.correct(answer, result.photo.get())
        self.cache.put(result.key, answer)
        return replace(result, prediction=answer)


def _steadied(results: Iterable[Result]) -> Iterator[Result]:
    """A video's frames get tracks and a lasting lead. Their pixels are not held meanwhile."""
    for video, group in groupby(results, lambda one: one.input if one.time is not None else None):
        if video is None:
            yield from group
            continue
        frames, ahead = tee(replace(frame, photo=Result.of(video).photo) for frame in group)
        moments = (
            Moment(one.time or 0, one.shot, one.prediction) for one in ahead if one.prediction
        )
        for moment, frame in zip(steadied(moments), frames, strict=True):
            yield replace(frame, prediction=moment.prediction)


def _sha256(path: Path) -> str:
    try:
        return sha256_file(path)
    except OSError as error:
        raise PhotoError(path, str(error.strerror).lower()) from error
