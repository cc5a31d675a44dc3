"""Camera RAW files, through LibRaw. Developing one takes seconds, so its preview comes first."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

import rawpy
from PIL import ExifTags, Image, JpegImagePlugin

from ipd_cli.boxes import Size

ORIENTATIONS = 1, 2, 4, 3, 5, 8, 6, 7  # EXIF's, by LibRaw's `flip`
FULL_SIZE = 0.9  # a preview with so much of the sensor's width is the camera's own JPEG


class RawFile:
    """`size` is as stored, before `orientation`."""

    def __init__(self, raw: Any) -> None:
        self._raw, sizes = raw, raw.sizes
        self.orientation = ORIENTATIONS[sizes.flip & 7]
        self.size: Size = round(sizes.width * sizes.pixel_aspect), sizes.height
        self.known_tags: dict[int, str] = (
            {ExifTags.Base.Artist: raw.other.artist} if raw.other.artist else {}
        )
        if (taken := raw.other.timestamp).year > 1970:
            self.known_tags[ExifTags.Base.DateTimeOriginal] = f"{taken:%Y:%m:%d %H:%M:%S}"
        self.preview: Image.Image | None = None
        with suppress(rawpy.LibRawError, SyntaxError):
            if (thumbnail := raw.extract_thumb()).format == rawpy.ThumbFormat.JPEG:
                self.preview = JpegImagePlugin.JpegImageFile(io.BytesIO(thumbnail.data))
        if self.preview and self._serves(FULL_SIZE * max(self.size)):
            self.size = self.preview.size

    def _serves(self, long_side: float) -> bool:
        """A preview of another shape is cropped, padded or turned, and would move every box."""
        if self.preview is None or max(self.preview.size) < long_side:
            return False
        return (
            abs(self.preview.width / self.preview.height * self.size[1] / self.size[0] - 1) < 0.01
        )

    def image(self, at_least: int | None) -> Image.Image:
        """As stored, with the orientation in its EXIF. Its long side is `at_least`, or full."""
        needed = min(at_least or max(self.size), max(self.size))
        if self.preview and self._serves(needed):
            image = self.preview
        else:
            options = {"half_size": 2 * needed <= max(self.size), "use_camera_wb": True}
            image = Image.fromarray(self._raw.postprocess(user_flip=0, **options))
        image.getexif()[ExifTags.Base.Orientation] = self.orientation
        return image


@contextmanager
def open_raw(file: IO[bytes]) -> Iterator[RawFile]:
    try:
        with rawpy.imread(file) as raw:
            yield RawFile(raw)
    except rawpy.LibRawError as error:
        raise ValueError("or its camera's RAW format is not known") from error
