import csv
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

import av
import numpy as np
import pytest
import torch
from hypothesis import strategies as st
from PIL import ExifTags, Image
from torch.nn.utils.rnn import pad_sequence

from ipd_cli.boxes import as_boxes
from ipd_cli.model.config import NetworkConfig
from ipd_cli.model.network import as_weights
from ipd_cli.training import train
from ipd_cli.training.config import PRESETS, TrainConfig

ASSETS = Path(find_spec("ultralytics").origin).with_name("assets")
TWO_MEN = ASSETS / "zidane.jpg"
TWO_FACES = as_boxes([[550, 250, 680, 440], [900, 90, 1055, 290]])
STREET = ASSETS / "bus.jpg"

SMALL_NETWORK = NetworkConfig(patches=60, width=16, hidden=16, attention_layers=1)
QUICK = TrainConfig(
    network=SMALL_NETWORK,
    epochs=3,
    steps_per_epoch=4,
    ramp_epochs=1,
    labelled_batch=4,
    unlabelled_batch=4,
)
QUICK_TOML = """
epochs = 2
steps_per_epoch = 3
labelled_batch = 4
unlabelled_batch = 4
network = { patches = 60, width = 16, hidden = 16, attention_layers = 1 }
"""
# The published network, on smaller and fewer crops.
QUICK_PAPER = replace(
    PRESETS["paper"],
    network=replace(PRESETS["paper"].network, crop_side=96),
    k=3,
    epochs=1,
    steps_per_epoch=2,
    unlabelled_batch=1,
    workers=0,
)


def random_adapter():
    down, up = torch.randn(2, 4, 384, generator=torch.Generator().manual_seed(0)).half() / 10
    return as_weights({"blocks.11.attn.proj.down": down, "blocks.11.attn.proj.up": up.T})


def blotches(seed, size=(120, 90)):
    """A picture that resembles those of no other seed, and itself at any size."""
    cells = np.random.default_rng(seed).integers(256, size=(8, 8, 3), dtype=np.uint8)
    return Image.fromarray(cells).resize(size, Image.Resampling.BICUBIC)


def bright_box(path, box, size=(120, 90), seed=0, **options):
    """Saves a dim picture with a white box, which `find_bright` finds however it is turned."""
    image = blotches(seed, size).point(lambda value: value // 2)
    image.paste("white", box)
    return save(image, path, **options)


def find_bright(image):
    return list(image.convert("L").point(lambda value: 255 * (value > 200)).getbbox())


def write_video(path, frames, rate=10, start=0, sound=None, prepare=lambda stream: None):
    """`sound` names a codec for a tone. Frames before time 0 are hidden by an MP4's edit list."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as file:
        stream = file.add_stream("mpeg4" if str(path).endswith(".avi") else "libx264", rate)
        stream.codec_context.width, stream.codec_context.height = frames[0].size
        prepare(stream)
        track = sound and file.add_stream(sound, 44_100, layout="mono")
        for number, image in enumerate(frames, round(start * rate)):
            frame = av.VideoFrame.from_image(image)
            frame.pts = number
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
        if track:
            tone = 9000 * np.sin(np.arange(44_100 * len(frames) // rate) * 2 * np.pi * 440 / 44_100)
            samples = av.AudioFrame.from_ndarray(tone[None].astype(np.int16), layout="mono")
            samples.sample_rate, samples.pts = 44_100, 0
            file.mux([*track.encode(samples), *track.encode()])
    return Path(path)


def trimmed(image, left=0.01, top=0.01, right=0.01, bottom=0.01):
    """Cropped by shares of its sides, and exported at its former size."""
    width, height = image.size
    box = left * width, top * height, (1 - right) * width, (1 - bottom) * height
    return image.resize(image.size, box=box)


def sideways(image, path):
    """Saves it as a phone that is held upright does."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return save(image.transpose(Image.Transpose.ROTATE_90), path, exif=exif, quality=95)


def with_ultralytics(script, *arguments, **environment):
    """Its import changes the whole process, so it gets another. Returns what that prints."""
    settings = {"YOLO_OFFLINE": "1", "YOLO_VERBOSE": "false", "YOLO_CONFIG_DIR": str(Path.cwd())}
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.check_output(command, env=os.environ | settings | environment, text=True)


def save(image, path, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    image.save(path, **options)
    return Path(path)


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, encoding="utf-8", newline="")
    return Path(path)


def spoil(path):
    """Change a byte in the middle, as a failing disk might."""
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def read_csv(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def files_in(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def shown_files(folder):
    return {path: data for path, data in files_in(folder).items() if path.name[0] != "."}


def ctrl_c_in_the_second_epoch():
    def interrupted(learner, steps, epoch, original=train.train_epoch):
        if epoch:
            raise KeyboardInterrupt
        return original(learner, steps, epoch)

    return patch.object(train, "train_epoch", interrupted)


def padded(rows, dtype=torch.float32, padding=0):
    """Ragged rows as a tensor and its mask."""
    tensors = [torch.tensor(row, dtype=dtype) for row in rows]
    mask = pad_sequence([torch.ones(len(row), dtype=torch.bool) for row in rows], batch_first=True)
    return pad_sequence(tensors, batch_first=True, padding_value=padding), mask


@st.composite
def boxes_within(draw, size, min_count=1, max_count=8):
    def interval(length):
        start = draw(st.integers(0, length - 1))
        return start, draw(st.integers(start + 1, length))

    spans = [tuple(map(interval, size)) for _ in range(draw(st.integers(min_count, max_count)))]
    return as_boxes([(x1, y1, x2, y2) for (x1, x2), (y1, y2) in spans])


def exiftool(path, *arguments):
    """Writes tags or, with -json, returns them."""
    if not shutil.which("exiftool"):
        pytest.skip("needs exiftool")
    printed = subprocess.check_output(["exiftool", "-q", "-overwrite_original", *arguments, path])
    return json.loads(printed)[0] if "-json" in arguments else None
