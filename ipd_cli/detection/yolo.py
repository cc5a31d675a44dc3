"""Bodies, by ultralytics YOLO, which is licensed under the AGPL-3.0.

It runs in a process of its own. Its import patches Pillow and torch, and fixes for the whole
process whether it reports usage, installs packages and lets a checkpoint run code.
"""

import logging
import os
import pickle
import subprocess
import sys
import threading
import weakref
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from ipd_cli.boxes import Boxes, as_boxes
from ipd_cli.cache import cache_folder
from ipd_cli.choices import Kind
from ipd_cli.detection import CHOICES, wanted_classes
from ipd_cli.errors import IpdError, UsageError, device_errors

CONFIDENCE = 0.35
WORKER = Path(__file__).with_name("yolo_worker.py")
SETTINGS = {
    "YOLO_OFFLINE": "1",
    "YOLO_AUTOINSTALL": "false",
    "YOLO_VERBOSE": "false",
    "ULTRALYTICS_SAFE_LOAD": "1",  # a checkpoint is a pickle, which could otherwise run code
}

log = logging.getLogger(__name__)


class Yolo:
    long_side = 1280

    def __init__(self, name: str, kind: Kind, device: torch.device) -> None:
        self.name, self.device = name, str(device)
        self._turn = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        task, names = self._start()
        if task not in ("detect", "segment", "pose"):
            raise IpdError(f"{name} is a model for the task {task}; it gives no boxes.")
        self.classes = wanted_classes(names, kind, name)

    def __call__(self, images: Sequence[Image.Image]) -> list[Boxes]:
        options = {"conf": CONFIDENCE, "classes": self.classes, "device": self.device}
        with self._turn:
            if self._process is None:
                self._start()
            found = self._ask("predict", [np.asarray(image) for image in images], options)
        return list(map(as_boxes, found))

    def _start(self) -> tuple[str, dict[int, str]]:
        folder = cache_folder().resolve() / "yolo"
        folder.mkdir(parents=True, exist_ok=True)
        self._process = subprocess.Popen(
            [sys.executable, "-P", str(WORKER)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=folder,
            env=os.environ | SETTINGS | {"YOLO_CONFIG_DIR": str(folder)},
        )
        self._stop = weakref.finalize(self, _stop, self._process)
        weights = self._weights(folder)
        if (model := self._ask("load", str(weights))) is None:
            raise IpdError(f"{weights} is damaged or is not a YOLO checkpoint.")
        return model

    def _weights(self, folder: Path) -> Path:
        if Path(self.name).is_file() and self.name.endswith(".pt"):
            return Path(self.name).resolve()
        path = folder / f"{self.name.removesuffix('.pt')}.pt"
        if not self._ask("is_published", path.name):
            raise UsageError(f"There is no detector {self.name}. Use {CHOICES}.")
        if not path.is_file():
            log.info("Downloading %s (AGPL-3.0) from github.com; this happens once.", path.name)
            self._ask("download", path.name)
        if not path.is_file():
            raise IpdError(
                f"Could not download {path.name} from github.com. Give --detector a weights file, "
                "bundled, or hf:facebook/detr-resnet-50."
            )
        return path

    def _ask(self, *request: object) -> Any:
        process = self._process
        assert process
        assert process.stdin
        assert process.stdout
        try:
            pickle.dump(request, process.stdin)
            process.stdin.flush()
            failure, answer = pickle.load(process.stdout)
        except BaseException as error:  # after Ctrl-C too, lest the next photo get this answer
            self._stop()
            self._process = None
            if isinstance(error, EOFError | OSError | pickle.UnpicklingError):
                raise IpdError(f"The process that runs {self.name} has stopped.") from error
            raise
        if failure:
            with device_errors():
                raise RuntimeError(failure)
        return answer


def _stop(process: "subprocess.Popen[bytes]") -> None:
    process.kill()
    with suppress(OSError), process:  # which closes its pipes and waits
        pass
