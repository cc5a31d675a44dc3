"""On DNG files that are made here, with a Bayer sensor and a JPEG preview."""

import io
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, TiffImagePlugin

from ipd_cli.errors import PhotoError
from ipd_cli.media.image import open_photo
from tests.helpers import TWO_MEN, exiftool, find_bright

SIZE, BOX = (240, 160), (20, 20, 80, 60)


def write_dng(path, preview_size, orientation=1):
    """The sensor's picture is grey and the preview's is red. Both have a white box."""
    sensor, preview = Image.new("L", SIZE, 10), Image.new("RGB", SIZE, "red")
    for image in (sensor, preview):
        image.paste("white", BOX)
    samples = (np.asarray(sensor).astype("<u2") * 257).tobytes()
    preview.resize(preview_size).save(jpeg := io.BytesIO(), "JPEG")
    jpeg = jpeg.getvalue() + bytes(len(jpeg.getvalue()) % 2)

    def directory(tags, offset):
        table = TiffImagePlugin.ImageFileDirectory_v2()
        table.update(tags)
        table.tagtype.update({tag: 3 for tag in (33421,) if tag in tags})
        table.tagtype.update({tag: 1 for tag in (33422, 50706) if tag in tags})
        data = bytearray(table.tobytes(offset))
        for entry in range(2, 2 + 12 * len(table), 12):  # Pillow moves the strips; they stay
            if data[entry : entry + 2] == struct.pack("<H", 273):
                data[entry + 8 : entry + 12] = struct.pack("<I", tags[273])
        return bytes(data)

    start = 8 + len(samples) + len(jpeg)
    raw = {254: 0, 256: SIZE[0], 257: SIZE[1], 258: 16, 259: 1, 262: 32803, 273: 8, 277: 1}
    raw |= {278: SIZE[1], 279: len(samples), 33421: (2, 2), 33422: b"\0\1\1\2"}
    first = {254: 1, 256: preview_size[0], 257: preview_size[1], 258: (8, 8, 8), 259: 7, 262: 6}
    first |= {273: 8 + len(samples), 277: 3, 279: len(jpeg), 274: orientation, 330: start}
    first |= {271: "Maker", 272: "Camera", 315: "Studio", 33432: "Mine", 50706: b"\1\4\0\0"}
    inner = directory(raw, start)
    header = b"II*\0" + struct.pack("<I", start + len(inner))
    Path(path).write_bytes(header + samples + jpeg + inner + directory(first, start + len(inner)))
    return Path(path)


@pytest.mark.parametrize(
    ("preview", "at_least", "is_used"),
    [
        ((240, 160), None, True),
        ((120, 80), 100, True),
        ((120, 80), None, False),
        ((240, 135), 100, False),
    ],
)
def test_the_preview_serves_if_it_is_large_enough_and_of_the_same_shape(preview, at_least, is_used):
    photo = open_photo(write_dng("a.dng", preview), at_least)
    red, green, _ = photo.image.getpixel((photo.image.width - 9, photo.image.height - 9))
    assert (photo.size, red > green + 150) == (SIZE, is_used)


@pytest.mark.parametrize("preview", [(240, 160), (60, 40)])
@pytest.mark.parametrize("as_bytes", [False, True])
def test_it_comes_out_upright(preview, as_bytes):
    path = write_dng("a.DNG", preview, orientation=6)
    photo = open_photo(path.read_bytes() if as_bytes else path)
    assert photo.size == photo.image.size == (160, 240)
    assert find_bright(photo.image) == pytest.approx([100, 20, 140, 80], abs=2)


def test_a_damaged_one_is_named():
    path = write_dng("a.dng", SIZE)
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(PhotoError, match="damaged"):
        open_photo(path)


def test_beside_its_jpeg_it_is_one_photo_and_alone_its_crop_has_its_credits(ipd):
    Path("shoot").mkdir()
    for name in ("a.DNG", "b.dng"):
        write_dng(f"shoot/{name}", SIZE)
    shutil.copy(TWO_MEN, "shoot/a.JPG")
    lines = ipd("annotate", "shoot", "--json", "--xmp", "--crop=1:1").lines
    assert [Path(line["image"]).name for line in lines] == ["a.JPG", "b.dng"]
    sidecars = {path.name for path in Path("annotated/xmp").iterdir()}
    assert sidecars == {"a.JPG.xmp", "a.xmp", "b.dng.xmp", "b.xmp"}
    tags = exiftool("annotated/crops/1x1/b.dng.jpg", "-json")
    assert (tags["Artist"], tags["Copyright"]) == ("Studio", "Mine")
