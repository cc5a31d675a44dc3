"""Inputs for the speed benchmark, from real photos or from the two that ship with ultralytics."""

import io
from importlib.util import find_spec
from itertools import cycle, islice
from pathlib import Path

import av
import numpy as np
from PIL import Image

from ipd_cli.boxes import Size
from ipd_cli.dataset.store import COLUMNS
from ipd_cli.media.video import read_frames
from ipd_cli.utils.tables import write_table

_PACKAGE = find_spec("ultralytics")
assert _PACKAGE
SAMPLES = sorted(Path(str(_PACKAGE.origin)).with_name("assets").glob("*.jpg"))
SHAPES = ((3, 2), (4, 3), (2, 3), (16, 9))


def photo_folder(folder: Path, count: int, long_side: int, data: Path | None) -> Path:
    """Different crops in common shapes, with grain, which decoding feels as it does real detail."""
    folder.mkdir(parents=True)
    sources = sorted((data / "faces/images").iterdir())[::17] if data else SAMPLES
    random = np.random.default_rng(long_side)
    for number in range(count):
        shape = SHAPES[number % len(SHAPES) if long_side < 4000 else 0]
        width, height = (round(long_side * side / max(shape)) for side in shape)
        sample = Image.open(sources[number % len(sources)]).convert("RGB")
        window = np.tile(sample.size, 2) * (random.random(4) * 0.15 + (0, 0, 0.85, 0.85))
        pixels = np.asarray(sample.resize((width, height), box=tuple(window)))
        grain = random.integers(8, size=(height, width, 1), dtype=np.uint8)
        Image.fromarray(np.maximum(pixels, grain) - grain).save(
            folder / f"{number}.jpg", quality=90
        )
    return folder


def clip(path: Path, seconds: int, data: Path | None) -> Path:
    """1080p at 30 frames a second: a real clip over and over, or else a slow turn of a photo."""
    if data:
        images = [frame.image for frame in read_frames(data / "clips/broadcast-1.mp4")]
    else:
        images = [Image.open(SAMPLES[1]).rotate(number / 9) for number in range(90)]
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", 30, {"preset": "superfast"}, width=1920, height=1080)
        for image in islice(cycle(images), 30 * seconds):
            file.mux(stream.encode(av.VideoFrame.from_image(image)))
        file.mux(stream.encode())
    return path


def blotch(number: int, size: Size = (640, 480)) -> bytes:
    """A JPEG that is quick to make and resembles no other."""
    cells = np.random.default_rng(number).integers(256, size=(8, 8, 3), dtype=np.uint8)
    file = io.BytesIO()
    Image.fromarray(cells).resize(size, Image.Resampling.BILINEAR).save(file, "JPEG", quality=90)
    return file.getvalue()


def blotch_folder(folder: Path, count: int) -> Path:
    folder.mkdir(parents=True)
    for number in range(count):
        (folder / f"{number}.jpg").write_bytes(blotch(number))
    return folder


def label_file(path: Path, names: list[str], people: int | None) -> Path:
    """Random boxes, the first important. Without a count, crowds vary as in event photos."""
    random = np.random.default_rng(0)
    rows = [
        (name, x, y, x + side, y + side, index == 0, "")
        for name in names
        for index, (x, y, side) in enumerate(
            random.integers((0, 0, 15), (500, 380, 90), (people or _crowd(random), 3)).tolist()
        )
    ]
    write_table(path, COLUMNS["people.csv"], rows)
    return path


def _crowd(random: np.random.Generator) -> int:
    return int(np.clip(random.lognormal(2, 0.9), 2, 60))
