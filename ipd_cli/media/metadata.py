"""What a crop keeps of its photo's metadata: who made it, on what terms, what it shows and when.

Only what is listed here is copied, so positions, serial numbers and thumbnails stay behind.
"""

import struct
import xml.etree.ElementTree as ET
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import ExifTags, Image, IptcImagePlugin
from PIL.ExifTags import Base

from ipd_cli.media.discovery import is_raw
from ipd_cli.media.image import identify, photo_errors
from ipd_cli.media.xmp import as_packet, properties

KEPT_EXIF = Base.Artist, Base.Copyright, Base.ImageDescription
KEPT_FROM_WINDOWS = Base.XPAuthor, Base.XPTitle
PNG_TEXTS = {
    "Author": Base.Artist,
    "Copyright": Base.Copyright,
    "Description": Base.ImageDescription,
}
KEPT_DATES: tuple[int, ...] = (
    Base.DateTimeOriginal,
    Base.OffsetTimeOriginal,
    Base.SubsecTimeOriginal,
)
KEPT_XMP = (
    *("dc:creator", "dc:rights", "dc:description", "dc:title", "exif:DateTimeOriginal"),
    *("photoshop:Credit", "photoshop:Headline", "photoshop:Instructions", "photoshop:DateCreated"),
    *("xmpRights:Marked", "xmpRights:UsageTerms", "xmpRights:WebStatement"),
)
# IPTC-IIM: their encoding, title, instructions, date, creator, headline, credit, rights, caption
KEPT_IPTC = (1, 90), *((2, dataset) for dataset in (0, 5, 40, 55, 60, 80, 105, 110, 116, 120))
SEGMENT = 65_000  # bytes, about the most that a JPEG has for each kind of metadata


@dataclass(frozen=True)
class Metadata:
    orientation: int  # of the pixels as they are stored
    exif: bytes
    xmp: bytes
    iptc: bytes  # a whole JPEG segment

    @property
    def jpeg_options(self) -> dict[str, bytes]:
        return {"exif": self.exif, "xmp": self.xmp, "extra": self.iptc}


def read_metadata(path: Path) -> Metadata:
    """A sidecar beside the photo has the last word, since that is where editors save changes."""
    with photo_errors(path), path.open("rb") as file:
        if is_raw(path):
            orientation, exifs, packet, iptc = _of_raw(file)
        else:
            image = identify(file)
            exifs = [_of_png(image), image.getexif()]
            # pillow-heif turns the pixels itself, and sets the tag to 1.
            orientation = image.info.get("original_orientation") or exifs[-1].get(
                Base.Orientation, 1
            )
            packet, iptc = image.info.get("xmp", b""), _iptc(image)
        exif = _kept_exif(exifs)
    packets = packet, *(sidecar.read_bytes() for sidecar in _sidecars(path))
    kept = {name: one for text in packets for name, one in properties(text, KEPT_XMP)}
    xmp = as_packet(list(kept.values())) if kept else b""
    if len(xmp) > SEGMENT:
        xmp = as_packet([one for one in kept.values() if len(ET.tostring(one)) < SEGMENT // 12])
    return Metadata(orientation, exif, xmp, iptc)


def _sidecars(path: Path) -> Iterator[Path]:
    """As Lightroom names them, and as darktable and digiKam do."""
    for sidecar in (path.with_suffix(".xmp"), path.with_suffix(".XMP"), Path(f"{path}.xmp")):
        with suppress(OSError):  # of too long a name
            if sidecar.is_file():
                yield sidecar


def _of_png(image: Image.Image) -> Image.Exif:
    """Its own text chunks, as Pillow would read them from EXIF."""
    exif = Image.Exif()
    for key, text in getattr(image, "text", {}).items():
        if key in PNG_TEXTS:
            exif[PNG_TEXTS[key]] = text.encode().decode("latin-1")
    return exif


def _of_raw(file: Any) -> tuple[int, list[Image.Exif], bytes, bytes]:
    """Most RAW formats are TIFF inside. The others repeat their EXIF in the preview."""
    from ipd_cli.media.raw import open_raw

    with open_raw(file) as raw:
        exifs = [raw.preview.getexif()] if raw.preview else []
        exifs.insert(0, known := Image.Exif())
        known.update(raw.known_tags)
    own = Image.Exif()
    file.seek(0)
    with suppress(SyntaxError, struct.error):
        own.load_from_fp(file)
        exifs.append(own)
    return raw.orientation, exifs, bytes(own.get(Base.XMLPacket, b"")), b""


def _kept_exif(sources: list[Image.Exif]) -> bytes:
    exif = Image.Exif()
    for source in sources:
        dates = {**source, **source.get_ifd(ExifTags.IFD.Exif)}
        exif.update(_texts(source))
        exif.update((tag, source[tag]) for tag in KEPT_FROM_WINDOWS if tag in source)
        if texts := {tag: dates[tag] for tag in KEPT_DATES if isinstance(dates.get(tag), str)}:
            exif.get_ifd(ExifTags.IFD.Exif).update(texts)
    return exif.tobytes() if exif or exif.get_ifd(ExifTags.IFD.Exif) else b""


def _texts(source: Image.Exif) -> dict[int, bytes]:
    """Pillow reads these as Latin-1 and writes ASCII, so UTF-8 survives only as bytes."""
    texts = {tag: source[tag] for tag in KEPT_EXIF if isinstance(source.get(tag), str)}
    return {tag: text.encode("latin-1", "replace")[: SEGMENT // 4] for tag, text in texts.items()}


def _iptc(image: Any) -> bytes:
    """Pillow reads these records but does not write them. They go in Photoshop's resource 0x404."""
    records = b""
    with suppress(SyntaxError, OSError, IndexError, TypeError, struct.error):
        found = IptcImagePlugin.getiptcinfo(image) or {}
        for key in KEPT_IPTC:
            values = found.get(key) or []
            for value in values if isinstance(values, list) else [values]:
                if len(records) + len(value) < SEGMENT // 2:
                    records += struct.pack(">BBBH", 0x1C, *key, len(value)) + value
    if not records:
        return b""
    resource = (
        b"8BIM\x04\x04\0\0" + struct.pack(">I", len(records)) + records + bytes(len(records) % 2)
    )
    body = b"Photoshop 3.0\0" + resource
    return b"\xff\xed" + struct.pack(">H", len(body) + 2) + body
