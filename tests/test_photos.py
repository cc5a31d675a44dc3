import io
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms, ImageOps

from ipd_cli import photos
from ipd_cli.errors import PhotoError
from ipd_cli.photos import as_jpeg, open_photo
from tests.helpers import blotches, save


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
    monkeypatch.setattr(photos, "MAX_PIXELS", 100)
    with pytest.raises(PhotoError, match="over the limit"):
        open_photo(save(blotches(0), "a.png"))
