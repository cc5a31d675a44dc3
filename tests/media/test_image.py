import io
import re
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image, ImageCms, ImageOps, PngImagePlugin

from ipd_cli.errors import PhotoError
from ipd_cli.media.image import as_jpeg, as_photo, open_photo
from tests.helpers import STREET, blotches, save


def difference(one, other):
    return np.abs(np.asarray(one, float) - np.asarray(other, float)).mean()


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "avif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_photos_come_out_upright(orientation, suffix):
    stored = blotches(0)
    stored.getexif()[ExifTags.Base.Orientation] = orientation
    upright = ImageOps.exif_transpose(stored)
    photo = open_photo(save(stored, f"a.{suffix}", exif=stored.getexif()))
    assert photo.size == upright.size
    assert difference(photo.image, upright) < 10


def test_sixteen_bit_grey_keeps_its_tones():
    grey = blotches(0).convert("L")
    path = save(Image.fromarray(np.asarray(grey).astype(np.uint16) * 257), "a.png")
    assert difference(open_photo(path).image, grey.convert("RGB")) == 0


def test_transparency_is_laid_on_white():
    path = save(Image.new("RGBA", (4, 4), (9, 9, 9, 0)), "a.png")
    assert open_photo(path).image.getpixel((0, 0)) == (255, 255, 255)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "avif", "bmp", "gif"])
def test_a_large_photo_is_reduced_but_keeps_its_size_for_boxes(suffix):
    path = save(Image.new("RGB", (6001, 400)), f"a.{suffix}")
    photo = open_photo(path)
    assert (photo.size, photo.image.size) == ((6001, 400), (1501, 100))
    assert open_photo(path, at_least=None).image.size == (6001, 400)


def test_a_written_picture_keeps_the_colour_profile_and_nothing_else():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitudeRef] = "N"
    path = save(blotches(0), "a.jpg", exif=exif, icc_profile=profile, comment="secret")
    written = Image.open(io.BytesIO(as_jpeg(open_photo(path).image)))
    assert written.info["icc_profile"] == profile
    assert not written.getexif()
    assert "comment" not in written.info


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-900]), "damaged"),
        (lambda path: path.write_bytes(b""), "empty"),
        (lambda path: path.write_text("<html>"), "not a photo"),
        (Path.unlink, "no such file"),
    ],
)
def test_a_bad_file_gets_a_reason(spoil, reason):
    path = save(blotches(0), "a.jpg")
    spoil(path)
    with pytest.raises(PhotoError, match=f"a.jpg: .*{reason}"):
        open_photo(path)


def test_a_photo_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("ipd_cli.media.image.MAX_PIXELS", 100)
    with pytest.raises(PhotoError, match="over the limit"):
        open_photo(save(blotches(0), "a.png"))


@pytest.mark.parametrize(
    ("dtype", "white"), [("int32", 255), ("float32", 255), ("float32", 1), ("uint16", 4095)]
)
def test_deep_grey_keeps_its_tones_whatever_white_is(dtype, white):
    grey = blotches(0).convert("L")
    deep = Image.fromarray((np.asarray(grey) * (white / 255)).astype(dtype))
    for photo in (as_photo(deep), open_photo(save(deep, "a.tif"))):
        assert difference(photo.image, grey.convert("RGB")) < 0.5


def hdr(image, transfer):
    """In BT.2020 with white at 203 nits, by the formulas of BT.2100."""
    srgb = np.asarray(image) / 255
    linear = np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
    to_2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]]
    nits = 203 * linear @ np.transpose(to_2020) + 1e-9
    if transfer == 16:
        power = (nits / 10_000) ** 0.1593017578125
        return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    scene = nits / 1000 * (nits @ (0.2627, 0.678, 0.0593) / 1000)[..., None] ** (-1 / 6)
    bright = 0.17883277 * np.log(abs(12 * scene - 0.28466892)) + 0.55991073
    return np.where(scene < 1 / 12, np.sqrt(3 * scene), bright)


@pytest.mark.parametrize("transfer", [16, 18], ids=["PQ", "HLG"])
@pytest.mark.parametrize("suffix", ["heic", "png"])
def test_an_hdr_photo_looks_like_the_plain_one(transfer, suffix):
    plain = Image.open(STREET).reduce(6)
    signal = hdr(plain, transfer)
    if suffix == "heic":
        deep = pillow_heif.from_bytes(
            "RGB;16", plain.size, (signal * 65535).astype("<u2").tobytes()
        )
        tags = {
            "color_primaries": 9,
            "transfer_characteristics": transfer,
            "matrix_coefficients": 9,
        }
        deep.save("a.heic", quality=95, chroma=444, full_range_flag=1, **tags)
    else:
        tags = PngImagePlugin.PngInfo()
        tags.add(b"cICP", bytes([9, transfer, 0, 1]))
        Image.fromarray((signal * 255).round().astype(np.uint8)).save("a.png", pnginfo=tags)
    assert difference(open_photo(Path(f"a.{suffix}")).image, plain) < 4


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
@pytest.mark.parametrize("trailer", [b"", b"\0\0\0 ftypisom\xff" + bytes(range(255, -1, -1)) * 9])
def test_a_jpeg_without_its_end_marker_is_read_only_if_it_is_whole(options, trailer):
    path = save(Image.open(STREET).reduce(8), "a.jpg", **options)
    content, expected = path.read_bytes(), open_photo(path).image
    path.write_bytes(content[:-2] + trailer)
    assert difference(open_photo(path).image, expected) == 0
    restarts = [found.start() for found in re.finditer(rb"\xff[\xd0-\xd7]", content)]
    for end in (len(content) // 2, -40, *restarts):
        path.write_bytes(content[:end])
        with pytest.raises(PhotoError, match="damaged"):
            open_photo(path)
