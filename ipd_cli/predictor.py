"""The Python API, which the `annotate` command uses too: find people and rank them."""

import os
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from ipd_cli import __version__
from ipd_cli.boxes import MAX_PEOPLE, Boxes, Size, areas, clip
from ipd_cli.choices import Kind
from ipd_cli.detection import Detector, detector_identity, find_people, load_detector, within
from ipd_cli.detection.on_map import MapDetector, people_on
from ipd_cli.devices import choose_device
from ipd_cli.digests import digest_of, file_digest
from ipd_cli.drawing import draw_prediction
from ipd_cli.errors import PhotoError, UsageError, device_errors
from ipd_cli.framing import frame
from ipd_cli.model.batch import Sample
from ipd_cli.model.checkpoint import load_model
from ipd_cli.model.network import predict_logits
from ipd_cli.model.pooled import pool_people
from ipd_cli.photos import WORKING_SIDE, Photo, open_photo, photo_from_image, shrink
from ipd_cli.prediction import Prediction
from ipd_cli.samples import PooledFrontend, frontend_for

# An array is RGB bytes, as (height, width, 3). OpenCV's are BGR: pass `array[..., ::-1]`.
PhotoLike: TypeAlias = str | os.PathLike[str] | Image.Image | NDArray[np.uint8] | Photo

SCREEN_SIDE = 2048


class Predictor:
    """A model and its detector, loaded once. `people` and `detector` follow the model."""

    def __init__(
        self,
        model: str | Path = "bundled",
        *,
        people: Kind | None = None,
        detector: str | None = None,
        device: str = "auto",
    ) -> None:
        if people not in (None, *get_args(Kind)):
            raise UsageError(f"people should be faces or bodies, not {people!r}.")
        self.device = choose_device(device)
        self.model = load_model(model, self.device)
        self.kind: Kind = people or self.model.card.default_kinds[0]
        self._calibration = self.model.calibration(self.kind)
        self.detector = detector or self.model.card.detector(self.kind)
        self._frontend = frontend_for(self.model.card.network, self.device)

    @device_errors()
    def __call__(self, photo: PhotoLike, boxes: ArrayLike | None = None) -> Prediction:
        """Rank the people in `boxes`, or else those whom the detector finds."""
        photo = _as_photo(photo)
        if boxes is None:
            found, sample = self._find(photo)
        else:
            found = _checked(boxes, photo.size)
            sample = partial(self._frontend.sample, photo)
        logits = np.empty(0)
        if len(found):
            (logits,) = predict_logits(
                self.model.network, [sample(clip(found, photo.size), self.kind)]
            )
        return Prediction.of(photo.size, self.kind, found, logits, self._calibration)

    @staticmethod
    def draw(photo: PhotoLike, prediction: Prediction, long_side: int = SCREEN_SIDE) -> Image.Image:
        """The photo with its people marked, no larger than `long_side`."""
        image = _as_photo(photo, WORKING_SIDE if long_side <= SCREEN_SIDE else long_side).image
        return draw_prediction(shrink(image, long_side), prediction)

    @staticmethod
    def crop(photo: PhotoLike, prediction: Prediction, ratio: float = 1) -> Image.Image:
        """A full-resolution crop on the lead or the pair, `ratio` times as wide as it is high."""
        if not (isinstance(ratio, int | float | np.number) and 0.01 <= ratio <= 100):
            raise UsageError(f"ratio should be a number such as 4 / 5, not {ratio!r}.")
        image = _as_photo(photo, at_least=None).image
        if image.size != prediction.size:
            raise PhotoError("The photo", "it has another size than the prediction was made for")
        return image.crop(frame(prediction, ratio))

    @cached_property
    def identity(self) -> str:
        """Predictors with the same identity give the same answers."""
        detector = detector_identity(self.detector, self.kind)
        return digest_of(__version__, file_digest(self.model.path), detector, self.device.type)

    def _find(self, photo: Photo) -> tuple[Boxes, Callable[[Boxes, Kind], Sample]]:
        """The people, and how to sample them: one backbone pass serves both where it can."""
        detector, frontend = self._detector, self._frontend
        if (
            isinstance(detector, MapDetector)
            and isinstance(frontend, PooledFrontend)
            and detector.backbone.config.patches == frontend.backbone.config.patches
        ):
            features = frontend.backbone(frontend.backbone.pixels(photo.image))
            found = within(people_on(features, detector.head, self.kind, photo.size), photo.size)
            return found, lambda boxes, kind: pool_people(features, boxes, photo.size, kind)
        return find_people(detector, [photo])[0], partial(frontend.sample, photo)

    @cached_property
    def _detector(self) -> Detector:
        return load_detector(self.detector, self.kind, str(self.device))


def _as_photo(photo: PhotoLike, at_least: int | None = WORKING_SIDE) -> Photo:
    if isinstance(photo, np.ndarray):
        if photo.dtype != np.uint8 or photo.shape[2:] not in ((), (3,), (4,)) or photo.ndim < 2:
            found = f"{photo.dtype} of shape {photo.shape}"
            raise PhotoError("The array", f"it should be uint8 of (height, width, 3), not {found}")
        photo = Image.fromarray(photo)
    if isinstance(photo, Image.Image):
        return photo_from_image(photo, at_least)
    if isinstance(photo, str | os.PathLike):
        return open_photo(Path(photo), at_least)
    if not isinstance(photo, Photo):
        raise UsageError(f"A photo is one path, PIL image or array, not a {type(photo).__name__}.")
    return photo


def _checked(values: ArrayLike, size: Size) -> Boxes:
    try:
        boxes = np.asarray(values, dtype=np.float64)
    except (ValueError, TypeError):
        boxes = np.array([np.nan])  # refused below
    if not boxes.size:
        return boxes.reshape(0, 4)
    if boxes.shape[1:] != (4,) or len(boxes) > MAX_PEOPLE or not np.isfinite(boxes).all():
        raise PhotoError(
            "The boxes", f"boxes should be at most {MAX_PEOPLE} rows of x1, y1, x2, y2"
        )
    if boxes.max() <= 1 < min(size):
        raise PhotoError("The boxes", "the boxes look like fractions; give them in pixels")
    for box in boxes[areas(clip(boxes, size)) == 0][:1].tolist():
        where = "the photo of {} x {} pixels".format(*size)
        raise PhotoError("The boxes", f"{box}, read as x1, y1, x2, y2, is empty or outside {where}")
    return boxes
