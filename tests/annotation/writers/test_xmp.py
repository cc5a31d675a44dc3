from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

from ipd_cli.media.image import open_photo
from tests.helpers import blotches, exiftool, find_bright, save, write

STORED = [20, 10, 50, 30]  # a white box, on 120 x 90 pixels


@pytest.mark.parametrize(
    ("orientation", "suffix"), [*((n, ".jpg") for n in range(1, 9)), (6, ".tif"), (8, ".png")]
)
def test_regions_lie_on_the_stored_pixels_under_every_orientation(ipd, orientation, suffix):
    image, exif = blotches(0).point(lambda value: value // 2), Image.Exif()
    image.paste("white", STORED)
    exif[ExifTags.Base.Orientation] = orientation
    photo = save(image, f"a{suffix}", exif=exif)
    upright = str(find_bright(open_photo(photo).image))[1:-1]
    boxes = write("b.csv", f"image,x1,y1,x2,y2,important\n{photo},{upright},1")
    options = "--people=faces", "--keep-leads", "--xmp", "--crop=1:1", "--no-draw"
    ipd("annotate", photo, "--boxes", boxes, *options)

    tags = exiftool(f"annotated/xmp/{photo}.xmp", "-json", "-struct")
    assert tags["RegionInfo"]["AppliedToDimensions"] == {"W": 120, "H": 90, "Unit": "pixel"}
    (face,), (lead, crop) = tags["RegionInfo"]["RegionList"], tags["ImageRegion"]

    def pixels(region, keys):
        return np.array([region[key] for key in keys]) * (120, 90, 120, 90)

    assert pixels(face["Area"], "XYWH") == pytest.approx([35, 20, 30, 20], abs=0.01)
    corner = "RbX", "RbY", "RbW", "RbH"
    assert pixels(lead["RegionBoundary"], corner) == pytest.approx([20, 10, 30, 20], abs=0.01)
    assert pixels(crop["RegionBoundary"], corner)[1:] == pytest.approx([0, 90, 90], abs=0.01)
    assert (face["Type"], lead["Name"], crop["Name"]) == ("Face", "Lead", "1:1")


def test_a_users_own_sidecar_is_never_overwritten(ipd):
    mine = [write(name, "my edits") for name in ("a.jpg.xmp", "xmp/a.jpg.xmp")]
    ipd("annotate", save(blotches(0), "a.jpg"), "--xmp", "--no-draw", "--out", ".")
    assert [path.read_text() for path in mine] == ["my edits"] * 2
    assert len(list(Path("xmp").iterdir())) == 2
