"""Marked pictures and the review page's previews, made on threads beside the network."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ipd_cli.annotation.pipeline import Result, attempt
from ipd_cli.annotation.writers import PictureFolder, output_name
from ipd_cli.inference.predictor import SCREEN_SIDE, Predictor
from ipd_cli.media.hashing import sha256_of
from ipd_cli.media.image import as_jpeg, shrink
from ipd_cli.utils.parallel import prefetch_map

PREVIEW_SIDE = 1400


@dataclass(frozen=True)
class ImageWriter:
    folder: PictureFolder
    long_side: int | None  # of the marked picture, if one is wanted
    previews: bool

    def __call__(self, results: Iterable[Result]) -> Iterator[Result]:
        return prefetch_map(partial(attempt, self._write), results)

    def _write(self, result: Result) -> Result:
        prediction, path = result.prediction, result.input.path
        if prediction is None or result.time is not None:
            return result
        name = Path(output_name(result.input, ".jpg", ".jpeg"))

        def add(folder: str, make: Callable[[Any], bytes], setting: float) -> Path:
            key = sha256_of(result.key, setting)
            return self.folder.add(
                result.input, folder / name, key, lambda file: file.write_bytes(make(setting))
            )

        def picture(side: int) -> bytes:
            photo = result.photo.get() if side <= SCREEN_SIDE else path
            return as_jpeg(Predictor.draw(photo, prediction, side))

        def preview(side: int) -> bytes:
            return as_jpeg(shrink(result.photo.get().image, side), quality=80)

        files = {}
        if self.long_side:
            files["picture"] = add("", picture, self.long_side)
        if self.previews:
            files["preview"] = add("previews", preview, PREVIEW_SIDE)
        return replace(result, files=result.files | files)
