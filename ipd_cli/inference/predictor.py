"""The Python API, which `annotate` and `eval --end-to-end` use too: find people and rank them."""

import os
from collections.abc import Iterable, Iterator, Sequence, Sized
from functools import cached_property, partial
from itertools import batched, chain, repeat
from pathlib import Path
from typing import Any, NamedTuple, Protocol, get_args

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from ipd_cli import __version__
from ipd_cli.boxes import MAX_PEOPLE, Boxes, areas, as_boxes, clip, convention_fault
from ipd_cli.detection import PeopleFinder
from ipd_cli.errors import PhotoError, UsageError, device_errors
from ipd_cli.inference.onnx_backend import OnnxBackend
from ipd_cli.inference.prediction import Prediction
from ipd_cli.media.hashing import sha256_file, sha256_of
from ipd_cli.media.image import WORKING_SIDE, Photo, PhotoLike, as_photo, shrink
from ipd_cli.model.calibration import Verdict
from ipd_cli.model.checkpoint import Model, load_model
from ipd_cli.model.extractor import Extractor
from ipd_cli.model.people import People
from ipd_cli.render.draw import draw_prediction
from ipd_cli.types import Framing, Kind
from ipd_cli.utils.hardware import batches_in_flight, default_batch_size, device_name
from ipd_cli.utils.parallel import prefetch_map

SCREEN_SIDE = 2048


class _Query(NamedTuple):
    photo: Photo
    boxes: Boxes | None  # None leaves them to the detector


class Backend(Protocol):
    @property
    def extractor(self) -> Extractor[Any] | None:
        """Whose maps a detector may share."""

    def __call__(self, photos: Sequence[tuple[Photo, People]]) -> list[Verdict]:
        """Each photo has at least one person, and their boxes lie inside it."""


def _backend(model: Model, kind: Kind, device: str) -> Backend:
    if device == "cpu" and model.card.network.encoder == "pooled":
        return OnnxBackend(model, kind)
    from ipd_cli.inference.torch_backend import TorchBackend

    return TorchBackend(model, kind, device)


class Predictor:
    """A model and its detector, loaded once. `people` and `detector` follow the model.

    Threads may share one. A pickle holds the model; the backbone and detector are loaded again.
    """

    def __init__(
        self,
        model: str | Path | Model = "bundled",
        *,
        people: Kind | None = None,
        detector: str | Path | None = None,
        device: str = "auto",
        batch_size: int | None = None,
    ) -> None:
        if people not in (None, *get_args(Kind)):
            raise UsageError(f"people should be faces or bodies, not {people!r}.")
        if batch_size is not None and not (isinstance(batch_size, int) and batch_size > 0):
            raise UsageError(f"batch_size should be a whole number above 0, not {batch_size!r}.")
        self.device = device_name(device)
        self.batch_size = batch_size or default_batch_size(self.device)
        self.model = model if isinstance(model, Model) else load_model(model)
        self.kind: Kind = people or self.model.card.default_kinds[0]
        self.calibration = self.model.calibration(self.kind)
        self.detector = str(detector or self.model.card.detector(self.kind))
        self._rank = _backend(self.model, self.kind, self.device)
        self._find = PeopleFinder(self.detector, self.kind, self.device, self._rank.extractor)

    def __call__(self, photo: PhotoLike, boxes: ArrayLike | None = None) -> Prediction:
        """Rank the people in `boxes`, or else those whom the detector finds."""
        return self._predict_batch([_query(photo, boxes)])[0]

    def predict(
        self, photos: Iterable[PhotoLike], boxes: Iterable[ArrayLike | None] | None = None
    ) -> Iterator[Prediction | PhotoError]:
        """An answer for each photo, in order, as they come. `boxes` has an entry for each."""
        is_one = isinstance(photos, str | bytes | os.PathLike | Image.Image)
        if is_one or hasattr(photos, "read") or getattr(photos, "ndim", 0) in (2, 3):
            raise UsageError("predict takes many photos. For one, call the predictor itself.")
        if isinstance(photos, Sized) and isinstance(boxes, Sized) and len(photos) != len(boxes):
            raise UsageError(f"boxes needs an entry for each of the {len(photos)} photos.")
        pairs = zip(photos, repeat(None) if boxes is None else boxes, strict=boxes is not None)
        # A stream may go on to close its file, delete its path or refill its array.
        if isinstance(photos, list | tuple):
            batches = batched(prefetch_map(_query_or_error, pairs), self.batch_size)
            answers = prefetch_map(self._answers, batches, batches_in_flight(self.device))
        else:
            answers = map(self._answers, batched(map(_query_or_error, pairs), self.batch_size))
        yield from chain.from_iterable(answers)

    def _answers(self, batch: Sequence[_Query | PhotoError]) -> list[Prediction | PhotoError]:
        predictions = iter(self._predict_batch([q for q in batch if isinstance(q, _Query)]))
        return [query if isinstance(query, PhotoError) else next(predictions) for query in batch]

    @device_errors()
    def _predict_batch(self, queries: Sequence[_Query]) -> list[Prediction]:
        found = iter(self._find([photo for photo, boxes in queries if boxes is None]))
        photos = [
            (photo, next(found) if boxes is None else People.of(boxes, self.kind))
            for photo, boxes in queries
        ]
        verdicts = iter(self._rank([self._as_ranked(*pair) for pair in photos if pair[1]]))
        nobody = Verdict.of_nobody(self.calibration)
        return [
            Prediction.of(photo.size, self.kind, people, next(verdicts) if people else nobody)
            for photo, people in photos
        ]

    def _as_ranked(self, photo: Photo, people: People) -> tuple[Photo, People]:
        if self.model.card.network.feature_recipe == 1:
            people = people.only(self.kind)
        return photo, people.map_boxes(partial(clip, size=photo.size))

    @staticmethod
    def draw(photo: PhotoLike, prediction: Prediction, long_side: int = SCREEN_SIDE) -> Image.Image:
        """The photo with its people marked, no larger than `long_side`."""
        image = as_photo(photo, WORKING_SIDE if long_side <= SCREEN_SIDE else long_side).image
        return draw_prediction(shrink(image, long_side), prediction)

    @staticmethod
    def crop(
        photo: PhotoLike, prediction: Prediction, ratio: float = 1, framing: Framing = "wide"
    ) -> Image.Image:
        """At full resolution, also if the prediction was made on a smaller copy."""
        image = as_photo(photo, at_least=None).image
        return image.crop(prediction.crop_box(ratio, framing, image.size))

    @cached_property
    def identity(self) -> str:
        """Predictors with the same identity give the same answers."""
        model = sha256_file(self.model.path)
        return sha256_of(__version__, model, self._find.identity, self.device.partition(":")[0])


def _query_or_error(pair: tuple[PhotoLike, ArrayLike | None]) -> _Query | PhotoError:
    try:
        return _query(*pair)
    except PhotoError as error:
        return error


def _query(source: PhotoLike, values: ArrayLike | None) -> _Query:
    photo = as_photo(source)
    if values is None:
        return _Query(photo, None)
    try:
        boxes = np.array(values, dtype=np.float64)
    except ValueError, TypeError:
        boxes = np.array([np.nan])  # refused below
    if not boxes.size:
        return _Query(photo, as_boxes([]))
    if boxes.shape[1:] != (4,) or len(boxes) > MAX_PEOPLE or not np.isfinite(boxes).all():
        raise PhotoError("The boxes", f"they should be at most {MAX_PEOPLE} rows of x1, y1, x2, y2")
    if fault := convention_fault(boxes, photo.size):
        raise PhotoError("The boxes", fault[1])
    if empty := boxes[areas(clip(boxes, photo.size)) == 0].tolist():
        where = "the photo of {} x {} pixels".format(*photo.size)
        raise PhotoError("The boxes", f"{empty[0]}, as x1, y1, x2, y2, is empty or outside {where}")
    return _Query(photo, boxes)
