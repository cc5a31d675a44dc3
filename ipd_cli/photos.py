"""The one image loader: whatever was saved comes out as upright 8-bit RGB."""

import io
import re
import threading
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pi_heif
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

from ipd_cli.boxes import SIDEWAYS, Size
from ipd_cli.errors import PhotoError

FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF", "BMP", "GIF")
SUFFIXES = re.compile(r"\.(jpe?g|jpe|jfif|mpo|png|webp|tiff?|avif|hei[cf]|hif|bmp|gif)", re.I)
RAW_SUFFIXES = re.compile(r"\.(cr[23]|nef|nrw|arw|dng|orf|raf|rw2|pef)", re.I)
MAX_PIXELS = 256_000_000
LARGE_PIXELS = 64_000_000  # above this, threads take turns, so that memory does not grow with cores
WORKING_SIDE = 1500  # enough for the networks and for a picture on a screen

_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, RuntimeError)  # as decoders raise it
_COLOUR_SPACE = slice(16, 20)  # of an ICC profile
_LARGE_DECODING = threading.Lock()

# By EXIF orientation. Pillow's `exif_transpose` also rewrites the EXIF block, which can fail.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

pi_heif.register_heif_opener()
Image.MAX_IMAGE_PIXELS = MAX_PIXELS  # Pillow's own limit is below today's largest phone photos


@dataclass(frozen=True)
class Photo:
    image: Image.Image  # upright RGB, perhaps reduced; `info` holds its colour profile, no more
    size: Size  # of the upright original, which is what boxes refer to
    exif: Image.Exif

    @property
    def orientation(self) -> int:
        return self.exif.get(ExifTags.Base.Orientation, 1)


def open_photo(path: Path, at_least: int | None = WORKING_SIDE) -> Photo:
    """Decode a photo, reduced as far as keeps its long side `at_least` that many pixels."""
    if RAW_SUFFIXES.fullmatch(path.suffix):  # many would open as a TIFF of their own thumbnail
        raise PhotoError(path, "a camera RAW file; export it as JPEG first")
    try:
        with Image.open(path, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            with _LARGE_DECODING if image.width * image.height > LARGE_PIXELS else nullcontext():
                return _decode(image, at_least)
    except MemoryError as error:
        raise PhotoError(path, "too large for the memory that is free") from error
    except Image.DecompressionBombError as error:
        raise PhotoError(path, f"over the limit of {MAX_PIXELS // 10**6} megapixels") from error
    except UnidentifiedImageError as error:
        reason = "not a photo in a known format" if path.stat().st_size else "the file is empty"
        raise PhotoError(path, reason) from error
    except _DAMAGE as error:
        reason = getattr(error, "strerror", None) or f"the photo is damaged ({error})"
        raise PhotoError(path, reason.lower()) from error


def photo_from_image(image: Image.Image, at_least: int | None = WORKING_SIDE) -> Photo:
    """A photo from an image in memory, which is left as it is."""
    if not image.width * image.height:
        raise PhotoError("The image", "it has no pixels")
    try:
        return _decode(image.copy(), at_least)
    except _DAMAGE as error:  # Pillow reads an opened file only now
        raise PhotoError("The image", f"the photo is damaged ({error})") from error


def _decode(image: Image.Image, at_least: int | None) -> Photo:
    width, height = image.size
    if at_least and (factor := max(image.size) // at_least) > 1:
        image.draft(None, (max(1, width // factor), max(1, height // factor)))
    # One request fails at once. Pillow's many would first drain the memory that other threads need.
    np.empty((*image.size, 4), np.uint8)
    image.load()
    exif = image.getexif()  # after `load`, in which TIFF and HEIF apply and drop the orientation
    exif.get_ifd(ExifTags.IFD.Exif)  # a TIFF reads this from its file, which will be closed
    profile = image.info.get("icc_profile") or b""
    image = _as_rgb(image, profile)
    # Even at a factor of 1, this gives a plain image that no decoder has a hold on.
    image = image.reduce(max(1, max(image.size) // at_least) if at_least else 1)
    image.info = {"icc_profile": profile} if profile[_COLOUR_SPACE] == b"RGB " else {}
    orientation = exif.get(ExifTags.Base.Orientation)
    if orientation in _TURNS:
        image = image.transpose(_TURNS[orientation])
    return Photo(image, (height, width) if orientation in SIDEWAYS else (width, height), exif)


def _as_rgb(image: Image.Image, profile: bytes) -> Image.Image:
    if image.mode.startswith("I"):  # `convert` would clip 16-bit grey to white
        image = Image.fromarray((np.asarray(image) >> 8).clip(0, 255).astype(np.uint8))
    elif image.mode == "F":
        image = Image.fromarray((np.asarray(image).clip(0, 1) * 255).astype(np.uint8))
    elif image.mode == "CMYK" and profile[_COLOUR_SPACE] == b"CMYK":
        srgb = ImageCms.createProfile("sRGB")
        transform = ImageCms.ImageCmsTransform(
            ImageCms.ImageCmsProfile(io.BytesIO(profile)),
            ImageCms.ImageCmsProfile(srgb),
            "CMYK",
            "RGB",
        )
        image = transform.apply(image)
    elif image.has_transparency_data:
        ink = image if image.mode == "RGBA" else image.convert("RGBA")
        image = Image.new("RGB", image.size, "white")
        image.paste(ink, mask=ink)
    return image if image.mode == "RGB" else image.convert("RGB")


def shrink(image: Image.Image, long_side: int) -> Image.Image:
    """The image itself if it fits, or else a copy that does."""
    scale = long_side / max(image.size)
    if scale >= 1:
        return image
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    return image.resize(size, Image.Resampling.BILINEAR)


def as_jpeg(image: Image.Image, quality: int = 90) -> bytes:
    """Encode with the image's colour profile and no other metadata, so no GPS position."""
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality, icc_profile=image.info.get("icc_profile"))
    return file.getvalue()


def suffix_for(content: bytes) -> str | None:
    """The extension that a file's header calls for, or None if it is no photo that we read."""
    try:
        with Image.open(io.BytesIO(content), formats=FORMATS) as image:
            return ".jpg" if image.format in ("JPEG", "MPO") else f".{image.format}".lower()
    except (*_DAMAGE, Image.DecompressionBombError):
        return None


def is_photo(path: Path) -> bool:
    return bool(SUFFIXES.fullmatch(path.suffix))
