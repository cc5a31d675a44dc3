"""A pipeline on Ray Data. Workers read the inputs and write the pictures; results come back."""

import logging
import os
import pickle
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from itertools import batched, groupby
from pathlib import Path
from typing import Any
from unittest.mock import patch

from ipd_cli.annotation.pipeline import Pipeline, Result
from ipd_cli.errors import IpdError, log
from ipd_cli.media.discovery import Input, is_video
from ipd_cli.utils.hardware import cores
from ipd_cli.utils.progress import track

PHOTOS_PER_TASK = 8
LOCAL = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # which keeps Ray on loopback, on any system
QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
    "RAY_BACKEND_LOG_LEVEL": "fatal",
}


def on_ray(address: str, pipeline: Pipeline, inputs: Sequence[Input]) -> Iterator[Result]:
    """The results of `pipeline(inputs)`, in the same order."""
    tasks = [{"inputs": pickle.dumps(some)} for some in _tasks(inputs)]
    with _connected(address) as ray:
        context = ray.data.DataContext.get_current()
        context.execution_options.preserve_order = True
        has_gpu = pipeline.predictor.device.startswith("cuda")
        workers = int(ray.cluster_resources().get("GPU" if has_gpu else "CPU", 1))
        shared = ray.put(pickle.dumps(pipeline))
        answers = ray.data.from_items(tasks, override_num_blocks=len(tasks)).map(
            _Worker,
            fn_constructor_args=([shared], Path.cwd()),
            compute=ray.data.ActorPoolStrategy(
                min_size=1, max_size=max(1, min(workers, len(tasks)))
            ),
            num_cpus=1,
            num_gpus=int(has_gpu),
        )
        try:
            for row in track(answers.iter_rows(), "Annotating", len(tasks)):
                if isinstance(results := pickle.loads(row["results"]), Exception):
                    raise results
                yield from results
        except ray.exceptions.RayError as error:
            cause = str(error).strip().splitlines()[-1]
            raise IpdError(f"The Ray cluster failed ({cause}). Finished files are kept.") from error


def _tasks(inputs: Sequence[Input]) -> Iterator[Sequence[Input]]:
    for videos, alike in groupby(inputs, lambda source: is_video(source.path)):
        yield from batched(alike, 1 if videos else PHOTOS_PER_TASK)


class _Worker:
    def __init__(self, shared: list[Any], folder: Path) -> None:
        """The pipeline comes by reference, which stays valid for a worker that is restarted."""
        import ray

        self.pipeline: Pipeline = pickle.loads(ray.get(shared[0]))
        self.folder = folder

    def __call__(self, task: dict[str, bytes]) -> dict[str, bytes]:
        answer: list[Result] | Exception
        try:
            if not self.folder.is_dir():
                raise IpdError(
                    f"A Ray worker has no {self.folder}. Work in a folder that all share."
                )
            os.chdir(self.folder)
            results = self.pipeline(pickle.loads(task["inputs"]))
            answer = [replace(result, photo=Result.of(result.input).photo) for result in results]
        except (IpdError, OSError) as error:  # such as a full disk, which ends the command
            answer = error
        return {"results": pickle.dumps(answer)}


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    is_local = address == "local"
    with patch.dict(os.environ, QUIET | (LOCAL if is_local else {})):
        try:
            import ray
            import ray.data
        except ImportError as error:
            raise IpdError("--ray needs one more library: pip install 'ray[data]'") from error
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        options: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
        if is_local:
            options |= {"num_cpus": cores(), "include_dashboard": False}
        # Even without a dashboard or usage reports, Ray's API server asks the cloud's metadata
        # addresses where it is. No setting stops that, and Ray Data does not need the server.
        no_server = patch("ray._private.node.Node.start_api_server")
        try:
            with no_server if is_local else nullcontext():
                ray.init(address, **options)
        except (ConnectionError, ValueError, RuntimeError) as error:
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            raise IpdError(f"There is no Ray cluster at {address} ({cause}).") from error
        try:
            with patch("ray._private.worker.print_to_stdstream", _warn):  # stdout is for results
                yield ray
        finally:
            ray.shutdown()


def _warn(message: dict[str, Any], **_: object) -> None:
    log.warning("Ray: %s.", " ".join(message["lines"]).partition(". ")[0])
