"""The process that `yolo.py` starts. It answers pickled requests until its input is closed."""

import os
import pickle
import shutil
import sys
import tempfile
from contextlib import chdir, suppress
from typing import Any

import torch  # before ultralytics, which would leave it one thread


class Worker:
    """ultralytics rewrites the paths that it is given, dropping apostrophes, and looks online for
    what it then cannot find. So it is given only plain names in the working folder.
    """

    def download(self, filename: str) -> bool:
        """False if no such model is published."""
        from ultralytics.utils.downloads import GITHUB_ASSETS_NAMES, attempt_download_asset

        if filename in GITHUB_ASSETS_NAMES:
            with suppress(OSError):
                attempt_download_asset(filename, retry=0, progress=False)
        return filename in GITHUB_ASSETS_NAMES

    def load(self, path: str) -> tuple[str, dict[int, str]]:
        from ultralytics import YOLO

        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            shutil.copyfile(path, "weights.pt")
            try:
                self.model = YOLO("weights.pt")
            except TypeError, AttributeError, KeyError, RuntimeError, ImportError:
                return "", {}
        return self.model.task, dict(self.model.names)

    def predict(self, images: list[Any], options: dict[str, Any]) -> list[Any]:
        options["device"] = torch.device(options["device"])
        bgr = [image[..., ::-1] for image in images]
        results = self.model.predict(bgr, verbose=False, **options)
        return [(result.boxes.xyxy.tolist(), result.boxes.conf.tolist()) for result in results]


def main() -> None:
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # whatever is printed stays out of them
    worker = Worker()
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        name, *arguments = pickle.load(sys.stdin.buffer)
        try:
            answer = getattr(worker, name)(*arguments)
        except Exception as error:
            answer = RuntimeError(f"{type(error).__name__}: {error}")
        pickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    main()
