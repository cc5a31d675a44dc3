"""From inputs to results, in order, with decoding and drawing on threads beside the network."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from typing import Any

from ipd_cli.annotation.film import write_film
from ipd_cli.annotation.given_boxes import predict_with
from ipd_cli.annotation.inputs import Input
from ipd_cli.annotation.memory import Memory, Timeline
from ipd_cli.dataset.candidates import Label
from ipd_cli.dataset.placing import check_photo
from ipd_cli.dataset.store import Skipped
from ipd_cli.digests import digest_of, file_digest
from ipd_cli.errors import PhotoError
from ipd_cli.files import adding, clear_leftovers, is_full
from ipd_cli.manifest import add_to_manifest
from ipd_cli.photos import Photo, as_jpeg, open_photo, shrink
from ipd_cli.prediction import Prediction
from ipd_cli.predictor import SCREEN_SIDE, Predictor
from ipd_cli.progress import track
from ipd_cli.streams import map_ahead
from ipd_cli.videos import is_video, read_frames

JPEG = ".jpg", ".jpeg"
PREVIEW_SIDE = 900
ABANDONED_AFTER = 86400  # seconds; a younger temporary file may be another command's


@dataclass(frozen=True)
class Options:
    out: Path
    draw: bool = True
    long_side: int = SCREEN_SIDE
    crop: float | None = None  # width over height
    previews: bool = False  # unmarked, for the report
    every: float = 0.5  # seconds between a video's frames
    boxes: Mapping[str, Label | Skipped] = field(default_factory=dict)


@dataclass(frozen=True)
class Result:
    """Of a photo, or of a frame of a video; or why there is none."""

    input: Input
    prediction: Prediction | None = None
    error: str = ""
    time: float | None = None
    digest: str = ""
    reused: bool = False
    files: dict[str, Path] = field(default_factory=dict)  # picture, crop and preview

    @property
    def renamed(self) -> bool:
        """Whether a different file had the name of its picture or crop."""
        usual = Path(_named(self.input, *JPEG)).name
        return any(path.name != usual for use, path in self.files.items() if use != "preview")

    def as_dict(self) -> dict[str, Any]:
        answer = self.prediction.as_dict() if self.prediction else {"error": self.error}
        time = {} if self.time is None else {"time": self.time}
        return {"image": str(self.input.path), **time, **answer}


@dataclass(frozen=True)
class _Job:
    result: Result
    photo: Callable[[], Photo]  # decodes at most once, and not at all if everything is reused
    key: str = ""


@dataclass(frozen=True)
class Annotator:
    predictor: Predictor
    options: Options
    memory: Memory = field(default_factory=Memory)

    def __call__(self, inputs: Sequence[Input]) -> Iterator[Result]:
        for folder in {Path(), *(Path(one.name).parent for one in inputs)}:
            clear_leftovers(self.options.out / folder, ABANDONED_AFTER)
        for videos, run in groupby(track(inputs, "Annotating"), lambda one: is_video(one.path)):
            if videos:
                yield from (result for video in run for result in self._video(video))
            else:
                read = map_ahead(partial(_attempt, self._read), map(_job, run))
                ranked = map(partial(_attempt, self._rank), read)
                yield from (job.result for job in map_ahead(partial(_attempt, self._write), ranked))

    def _label(self, source: Input) -> Label:
        label = self.options.boxes.get(source.name, Label())
        if isinstance(label, Skipped):
            raise PhotoError(source.path, label.reason)
        return label

    def _read(self, job: _Job) -> _Job:
        label, digest = self._label(job.result.input), _digest(job.result.input.path)
        boxes = None if label.boxes is None else (label.boxes.tolist(), label.canvas, label.stamp)
        leads = None if label.important is None else (label.important.tolist(), label.leads_only)
        key = digest_of(digest, self.predictor.identity, boxes, leads)
        result = replace(job.result, digest=digest)
        if timeline := self.memory.recall(key):
            result = replace(result, prediction=timeline[0][1], reused=True)
        else:
            job.photo()
        return _Job(result, job.photo, key)

    def _rank(self, job: _Job) -> _Job:
        if job.result.reused:
            return job
        photo, label = job.photo(), self._label(job.result.input)
        check_photo(label, job.result.digest, photo)
        prediction = predict_with(self.predictor, photo, label)
        self.memory.remember(job.key, [(0, prediction)])
        return replace(job, result=replace(job.result, prediction=prediction))

    def _write(self, job: _Job) -> _Job:
        source, prediction, options = job.result.input, job.result.prediction, self.options
        assert prediction
        side, ratio = options.long_side, options.crop

        def picture() -> bytes:
            photo = job.photo() if side <= SCREEN_SIDE else source.path
            return as_jpeg(Predictor.draw(photo, prediction, side))

        def crop() -> bytes:
            return as_jpeg(Predictor.crop(source.path, prediction, ratio or 1), quality=95)

        def preview() -> bytes:
            return as_jpeg(shrink(job.photo().image, PREVIEW_SIDE), quality=80)

        files = {}
        if options.draw:
            files["picture"] = self._jpeg(job, "", side, picture)
        if ratio:
            files["crop"] = self._jpeg(job, "crops", ratio, crop)
        if options.previews:
            files["preview"] = self._jpeg(job, "previews", PREVIEW_SIDE, preview)
        return replace(job, result=replace(job.result, files=files))

    def _jpeg(self, job: _Job, folder: str, setting: float, make: Callable[[], bytes]) -> Path:
        name, key = Path(folder, _named(job.result.input, *JPEG)), digest_of(job.key, setting)
        return self._output(key, name, lambda temporary: temporary.write_bytes(make()))

    def _output(self, key: str, name: Path, write: Callable[[Path], object]) -> Path:
        """Only a full disk ends the run. A name that cannot be written fails one input."""
        out = self.options.out
        add = partial(adding, write=write, before_rename=partial(add_to_manifest, out))
        try:
            return self.memory.output(key, out / name, add)
        except OSError as error:
            if is_full(error):
                raise
            reason = f"could not write {out / name}: {str(error.strerror).lower()}"
            raise PhotoError(name, reason) from error

    def _video(self, video: Input) -> Iterator[Result]:
        options = self.options
        try:
            key = digest_of(_digest(video.path), self.predictor.identity, options.every)
            recalled = self.memory.recall(key)
            timeline: Timeline = []
            for time, prediction in recalled or self._rank_frames(video.path, key):
                timeline.append((time, prediction))
                yield Result(video, prediction, time=time, reused=bool(recalled))
            self.memory.remember(key, timeline)
            if options.draw:
                write = partial(write_film, video.path, timeline, options.long_side)
                self._output(digest_of(key, options.long_side), Path(_named(video, ".mp4")), write)
        except PhotoError as error:
            yield Result(video, error=error.reason)

    def _rank_frames(self, path: Path, video_key: str) -> Iterator[tuple[float, Prediction]]:
        """Each frame is kept as it is ranked, so a run that was stopped goes on from there."""
        for frame in read_frames(path, self.options.every):
            key = digest_of(video_key, frame.time)
            if not (moment := self.memory.recall(key)):
                moment = [(round(frame.time, 3), self.predictor(frame.image))]
                self.memory.remember(key, moment)
            yield from moment


def _named(source: Input, *suffixes: str) -> str:
    """Another format's extension stays in the name, so that a.jpg and a.png do not collide."""
    return source.name if source.path.suffix.lower() in suffixes else source.name + suffixes[0]


def _job(source: Input) -> _Job:
    return _Job(Result(source), cache(partial(open_photo, source.path)))


def _attempt(stage: Callable[[_Job], _Job], job: _Job) -> _Job:
    """A photo that has failed passes through the later stages untouched."""
    try:
        return job if job.result.error else stage(job)
    except PhotoError as error:
        return replace(job, result=Result(job.result.input, error=error.reason))


def _digest(path: Path) -> str:
    try:
        return file_digest(path)
    except OSError as error:
        raise PhotoError(path, str(error.strerror).lower()) from error
