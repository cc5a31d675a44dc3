"""The one image loader: whatever was saved comes out as upright 8-bit RGB."""

import io
import os
import re
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import IO, Any

import numpy as np
import pillow_heif
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

from ipd_cli.boxes import SIDEWAYS, Size
from ipd_cli.errors import PhotoError
from ipd_cli.media.colour import HDR, to_srgb
from ipd_cli.media.discovery import is_raw
from ipd_cli.media.jpeg import with_end_marker

FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF", "BMP", "GIF")
RAW_SIGNATURES = re.compile(rb"FUJIFILM|IIR[OS]|IIU\0|MMOR|....ftypcrx |II\*\0....CR", re.S)
MAX_PIXELS = 256_000_000
LARGE_PIXELS = 64_000_000  # above this, threads take turns, so that memory does not grow with cores
WORKING_SIDE = 1500  # enough for the networks and for a picture on a screen

WHITES = 1, 255, 1023, 4095, 16383, 65535  # of floats, and of 8 to 16 bits
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, RuntimeError)  # as decoders raise it
_COLOUR_SPACE = slice(16, 20)  # of an ICC profile
_LARGE_DECODING = threading.Lock()
# Threads may be given one open file or lazy image. Each object takes one of these by its id.
_READING = [threading.Lock() for _ in range(61)]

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

for plugin in ("Jpeg", "Png", "WebP", "Tiff", "Avif", "Bmp", "Gif"):
    import_module(f"PIL.{plugin}ImagePlugin")
pillow_heif.register_heif_opener()
Image.MAX_IMAGE_PIXELS = MAX_PIXELS  # Pillow's own limit is below today's largest phone photos


@dataclass(frozen=True, eq=False)
class Photo:
    image: Image.Image  # upright RGB, perhaps reduced; `info` holds its colour profile, no more
    size: Size  # of the upright original, which is what boxes refer to
    exif: Image.Exif
    sha256: str = ""  # of its file, if it belongs to a dataset; its detections are then cached
    feature_maps: dict[str, Any] = field(default_factory=dict)  # so one backbone pass serves all

    @property
    def orientation(self) -> int:
        return self.exif.get(ExifTags.Base.Orientation, 1)


type Encoded = str | os.PathLike[str] | bytes | IO[bytes]
# An array is RGB bytes, as (height, width, 3). OpenCV's are BGR: pass `array[..., ::-1]`.
type PhotoLike = Encoded | Image.Image | NDArray[np.uint8] | Photo


def open_photo(source: Path | bytes, at_least: int | None = WORKING_SIDE) -> Photo:
    """Decode a photo, reduced as far as keeps its long side `at_least` that many pixels."""
    name = source if isinstance(source, Path) else "The photo"
    with (
        photo_errors(name),
        source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file,
    ):
        if not (start := file.read(16)):
            raise PhotoError(name, "the file is empty")
        file.seek(0)
        if is_raw(source) if isinstance(source, Path) else _looks_raw(start, file):
            return _read_raw(file, at_least)
        return _read(file, at_least)


@contextmanager
def photo_errors(name: Path | str) -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        raise PhotoError(name, "too large for the memory that is free") from error
    except Image.DecompressionBombError as error:
        raise PhotoError(name, f"over the limit of {MAX_PIXELS // 10**6} megapixels") from error
    except UnidentifiedImageError as error:
        raise PhotoError(name, "not a photo in a known format") from error
    except _DAMAGE as error:
        reason = getattr(error, "strerror", None) or f"the photo is damaged ({error})"
        raise PhotoError(name, reason.lower()) from error


def as_photo(photo: PhotoLike, at_least: int | None = WORKING_SIDE) -> Photo:
    """From whatever a program may hold. The result shares no memory with it."""
    if isinstance(photo, Photo):
        return photo
    if isinstance(photo, str | os.PathLike):
        return open_photo(Path(photo), at_least)
    if isinstance(photo, bytes | bytearray | memoryview):
        return open_photo(bytes(photo), at_least)
    if isinstance(photo, np.ndarray):
        if photo.dtype != np.uint8 or photo.shape[2:] not in ((), (3,), (4,)) or photo.ndim < 2:
            found = f"{photo.dtype} of shape {photo.shape}"
            raise PhotoError("The array", f"it should be uint8 of (height, width, 3), not {found}")
        return _from_image(Image.fromarray(photo), at_least)
    if isinstance(photo, Image.Image):
        return _from_image(photo, at_least)
    if hasattr(photo, "read"):
        return open_photo(_contents(photo), at_least)
    kinds = "path, bytes, open file, PIL image or array"
    raise PhotoError("The photo", f"it should be one {kinds}, not a {type(photo).__name__}")


def _contents(file: IO[bytes]) -> bytes:
    """From its start, so that one file can be ranked, then drawn, then cropped."""
    if isinstance(file, io.TextIOBase):
        raise PhotoError("The file", 'it should be opened in binary mode, "rb"')
    try:
        with _READING[id(file) % len(_READING)]:
            with suppress(AttributeError, io.UnsupportedOperation):  # a pipe or a download
                file.seek(0)
            return file.read()
    except Exception as error:  # archives and connections have errors of their own
        raise PhotoError("The file", f"it cannot be read ({error})") from error


def _read(file: IO[bytes], at_least: int | None) -> Photo:
    image = identify(file)
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    colour_space = _colour_space(image, file)
    with _LARGE_DECODING if image.width * image.height > LARGE_PIXELS else nullcontext():
        try:
            return _decode(image, at_least, colour_space)
        except OSError:
            file.seek(0)
            if image.format in ("JPEG", "MPO") and (whole := with_end_marker(file.read())):
                return _decode(identify(io.BytesIO(whole)), at_least, colour_space)
            raise


def _looks_raw(start: bytes, file: IO[bytes]) -> bool:
    """For bytes without a name. As a TIFF, most RAW files would open to their thumbnail."""
    tags = Image.Exif()
    if start.startswith((b"II*\0", b"MM\0*")):
        tags.load_from_fp(file)
    file.seek(0)
    from_camera = ExifTags.Base.Make in tags and ExifTags.Base.SubIFDs in tags
    return from_camera or ExifTags.Base.DNGVersion in tags or bool(RAW_SIGNATURES.match(start))


def _read_raw(file: IO[bytes], at_least: int | None) -> Photo:
    from ipd_cli.media.raw import open_raw

    with open_raw(file) as raw:
        if raw.size[0] * raw.size[1] > MAX_PIXELS:
            raise Image.DecompressionBombError
        photo = _decode(raw.image(at_least), at_least, (0, 0))
    return replace(photo, size=raw.size[::-1] if raw.orientation in SIDEWAYS else raw.size)


def identify(file: IO[bytes]) -> Image.Image:
    """`Image.open`, which ultralytics replaces with one that runs pip on meeting a bad file."""
    start = file.read(32)
    for name in FORMATS:
        open_as, accepts = Image.OPEN[name]
        if accepts and accepts(start) is True:
            file.seek(0)
            with suppress(SyntaxError, IndexError, TypeError, struct.error):  # "not mine after all"
                return open_as(file, "")
    raise UnidentifiedImageError


def _colour_space(image: Image.Image, file: IO[bytes] | None = None) -> tuple[int, int]:
    """The H.273 primaries and transfer, where they are not left to an ICC profile; else 0, 0."""
    profile = image.info.get("icc_profile") or b""
    codes = re.search(rb"cicp\0{4}(.)(.)", profile, re.S)
    if file and image.format in ("AVIF", "PNG"):  # Pillow passes over these
        position = file.tell()
        file.seek(0)
        header = file.read(4096)
        file.seek(position)
        codes = re.search(rb"(?:colrnclx\0|\0{3}\x04cICP)(.)\0?(.)", header, re.S) or codes
    primaries, transfer = map(ord, codes.groups()) if codes else (0, 0)
    if nclx := image.info.get("nclx_profile"):
        primaries, transfer = nclx["color_primaries"], nclx["transfer_characteristics"]
    return (primaries, transfer) if transfer in HDR or not profile else (0, 0)


def _from_image(image: Image.Image, at_least: int | None) -> Photo:
    if not image.width * image.height:
        raise PhotoError("The image", "it has no pixels")
    try:
        with _READING[id(image) % len(_READING)]:
            colour_space, image = _colour_space(image, getattr(image, "fp", None)), image.copy()
        return _decode(image, at_least, colour_space)
    except _DAMAGE as error:  # Pillow reads an opened file only now
        raise PhotoError("The image", f"the photo is damaged ({error})") from error


def _decode(image: Image.Image, at_least: int | None, colour_space: tuple[int, int]) -> Photo:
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
    image = to_srgb(image, *colour_space)
    keeps_profile = profile[_COLOUR_SPACE] == b"RGB " and not any(colour_space)
    image.info = {"icc_profile": profile} if keeps_profile else {}
    orientation = exif.get(ExifTags.Base.Orientation)
    if orientation in _TURNS:
        image = image.transpose(_TURNS[orientation])
    return Photo(image, (height, width) if orientation in SIDEWAYS else (width, height), exif)


def _as_rgb(image: Image.Image, profile: bytes) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # `convert` would clip 16-bit grey to white
        image = Image.fromarray(_as_bytes(np.asarray(image)))
    elif image.mode == "CMYK" and profile[_COLOUR_SPACE] == b"CMYK":
        inks, srgb = io.BytesIO(profile), ImageCms.createProfile("sRGB")
        image = ImageCms.buildTransform(inks, srgb, "CMYK", "RGB").apply(image)
    elif image.has_transparency_data:
        ink = image if image.mode == "RGBA" else image.convert("RGBA")
        image = Image.new("RGB", image.size, "white")
        image.paste(ink, mask=ink)
    return image if image.mode == "RGB" else image.convert("RGB")


def _as_bytes(values: NDArray[Any]) -> NDArray[np.uint8]:
    """Deep grey does not say what white is, so take the first usual value that about fits."""
    values = np.nan_to_num(values.astype(np.float32), copy=False, posinf=0, neginf=0)
    top = values.max()
    white = next((white for white in WHITES if top <= white + min(white / 2, 128)), top)
    values *= 255 / white
    return values.clip(0, 255, out=values).round(out=values).astype(np.uint8)


def shrink(image: Image.Image, long_side: int) -> Image.Image:
    """The image itself if it fits, or else a copy that does."""
    scale = long_side / max(image.size)
    if scale >= 1:
        return image
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    return image.resize(size, Image.Resampling.BILINEAR)


def as_jpeg(image: Image.Image, quality: int = 90, **metadata: bytes) -> bytes:
    """With the image's colour profile and only the given metadata, so no GPS position."""
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality, icc_profile=image.info.get("icc_profile"), **metadata)
    return file.getvalue()


def suffix_for(content: bytes) -> str | None:
    """The extension that a file's header calls for, or None if it is no photo that we read."""
    try:
        with identify(io.BytesIO(content)) as image:
            return ".jpg" if image.format in ("JPEG", "MPO") else f".{image.format}".lower()
    except (*_DAMAGE, Image.DecompressionBombError):
        return None
