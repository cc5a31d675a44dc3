"""Bodies, by ultralytics YOLO, which is licensed under the AGPL-3.0."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import torch
from PIL import Image

from ipd_cli.boxes import Boxes, as_boxes
from ipd_cli.cache import cache_folder
from ipd_cli.choices import Kind
from ipd_cli.detection import CHOICES, wanted_classes
from ipd_cli.errors import IpdError, UsageError

CONFIDENCE = 0.35

log = logging.getLogger(__name__)


class Yolo:
    long_side = 1280

    def __init__(self, name: str, kind: Kind, device: torch.device) -> None:
        self.device = device
        with contained():
            from ultralytics import YOLO

            weights = _weights(name)
            try:
                self.model = YOLO(weights)
            except (TypeError, AttributeError, KeyError, RuntimeError) as error:
                raise IpdError(f"{weights} is damaged or is not a YOLO checkpoint.") from error
        if self.model.task not in ("detect", "segment", "pose"):
            raise IpdError(f"{name} is a model for the task {self.model.task}; it gives no boxes.")
        self.classes = wanted_classes(self.model.names, kind, name)

    def __call__(self, images: Sequence[Image.Image]) -> list[Boxes]:
        with contained():  # PIL images, since it would read arrays as BGR
            results = self.model.predict(
                list(images),
                conf=CONFIDENCE,
                classes=self.classes,
                device=self.device,
                verbose=False,
            )
        return [as_boxes(result.boxes.xyxy.cpu()) for result in results]


@contextmanager
def contained() -> Iterator[None]:
    """Keep ultralytics off the network and out of pip, and undo what it does to the process."""
    settings = cache_folder() / "ultralytics"
    settings.mkdir(parents=True, exist_ok=True)
    environment, threads = dict(os.environ), torch.get_num_threads()
    functions = Image.open, torch.save
    os.environ.update(
        YOLO_OFFLINE="1",
        YOLO_AUTOINSTALL="false",
        YOLO_VERBOSE="false",
        YOLO_CONFIG_DIR=str(settings),
        ULTRALYTICS_SAFE_LOAD="1",  # a checkpoint is a pickle, which could otherwise run code
    )
    try:
        yield
    finally:
        Image.open, torch.save = functions
        torch.set_num_threads(threads)
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)


def _weights(name: str) -> Path:
    """Always an absolute path: given a bare name, ultralytics downloads into the working folder."""
    from ultralytics.utils import downloads

    if Path(name).is_file() and name.endswith(".pt"):
        return Path(name).resolve()
    filename = f"{name.removesuffix('.pt')}.pt"
    if filename not in downloads.GITHUB_ASSETS_NAMES:
        raise UsageError(f"There is no detector {name}. Use {CHOICES}.")
    path = cache_folder().resolve() / "yolo" / filename
    if not path.is_file():
        log.info("Downloading %s (ultralytics, AGPL-3.0) from github.com; this happens once.", name)
        with suppress(OSError):
            downloads.attempt_download_asset(path, retry=0, progress=False)
    if not path.is_file():
        raise IpdError(
            f"Could not download {filename} from github.com. Give --detector a weights file, "
            "bundled, or hf:facebook/detr-resnet-50."
        )
    return path
