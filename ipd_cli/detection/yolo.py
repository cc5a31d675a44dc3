"""Bodies, by ultralytics YOLO, which is licensed under the AGPL-3.0.

It runs in a process of its own. Its import patches Pillow and torch, and fixes for the whole
process whether it reports usage, installs packages and lets a checkpoint run code.
"""

import os
import pickle
import sys
import threading
import weakref
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import Any

import numpy as np
import torch

from ipd_cli.detection import CHOICES, tidy, wanted_classes
from ipd_cli.errors import IpdError, UsageError, device_errors, log
from ipd_cli.media.image import Photo, shrink
from ipd_cli.model.people import People
from ipd_cli.types import Kind
from ipd_cli.utils.cache import cache_folder

LONG_SIDE = 1280  # pixels
CONFIDENCE = 0.35
WORKER = Path(__file__).with_name("yolo_worker.py")
SETTINGS = {
    "YOLO_OFFLINE": "1",
    "YOLO_AUTOINSTALL": "false",
    "YOLO_VERBOSE": "false",
    "ULTRALYTICS_SAFE_LOAD": "1",  # a checkpoint is a pickle, which could otherwise run code
}


class Yolo:
    def __init__(self, name: str, kind: Kind, device: torch.device) -> None:
        self.name, self.kind, self.device, self._turn = name, kind, str(device), threading.Lock()
        self.classes = wanted_classes(self._start(), kind, name)

    def __call__(self, photos: Sequence[Photo]) -> list[People]:
        images = [shrink(photo.image, LONG_SIDE) for photo in photos]
        options = {"conf": CONFIDENCE, "classes": self.classes, "device": self.device}
        with self._turn:
            if not self._stop.alive:
                self._start()
            found = self._ask("predict", [np.asarray(image) for image in images], options)
        return [
            tidy(People.of(boxes, self.kind, scores), images[0].size, photo.size)
            for (boxes, scores), photo in zip(found, photos, strict=True)
        ]

    def _start(self) -> dict[int, str]:
        """Returns the names of the model's classes."""
        folder = cache_folder().resolve() / "yolo"
        folder.mkdir(parents=True, exist_ok=True)
        environment = os.environ | SETTINGS | {"YOLO_CONFIG_DIR": str(folder)}
        pipes: Any = {"stdin": PIPE, "stdout": PIPE, "stderr": DEVNULL, "cwd": folder}
        self._process: Any = Popen([sys.executable, "-P", WORKER], env=environment, **pipes)
        self._stop = weakref.finalize(self, _stop, self._process)
        weights = self._weights(folder)
        task, names = self._ask("load", str(weights))
        if not task:
            raise IpdError(f"{weights} is damaged or is not a YOLO checkpoint.")
        if task not in ("detect", "segment", "pose"):
            raise IpdError(f"{self.name} is a model for the task {task}; it gives no boxes.")
        return names

    def _weights(self, folder: Path) -> Path:
        if Path(self.name).is_file() and self.name.endswith(".pt"):
            return Path(self.name).resolve()
        path = folder / f"{self.name.removesuffix('.pt')}.pt"
        if not path.is_file():
            log.info("Downloading %s (AGPL-3.0) from github.com; this happens once.", path.name)
            if not self._ask("download", path.name):
                raise UsageError(f"There is no detector {self.name}. Use {CHOICES}.")
        if not path.is_file():
            others = "a weights file, bundled, open, or hf:facebook/detr-resnet-50"
            raise IpdError(f"Could not download {path.name}. Give --detector {others}.")
        return path

    def _ask(self, *request: object) -> Any:
        try:
            pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()
            answer = pickle.load(self._process.stdout)
        except BaseException as error:  # after Ctrl-C too, lest the next photo get this answer
            self._stop()
            if isinstance(error, EOFError | OSError | pickle.UnpicklingError):
                raise IpdError(f"The process that runs {self.name} has stopped.") from error
            raise
        if isinstance(answer, RuntimeError):
            with device_errors():
                raise answer
        return answer


def _stop(process: Popen[bytes]) -> None:
    process.kill()
    with suppress(OSError), process:  # which closes its pipes and waits
        pass
