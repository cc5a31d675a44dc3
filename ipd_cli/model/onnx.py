"""Running a torch module on ONNX Runtime, in a process that never imports torch.

A graph is exported by another process when it is first needed, and then comes from the cache.
"""

import os
import pickle
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from ipd_cli.errors import IpdError, log
from ipd_cli.media.hashing import sha256_file, sha256_of
from ipd_cli.utils.cache import Cache
from ipd_cli.utils.hardware import cores
from ipd_cli.utils.parallel import Lazy

type Arrays = Mapping[str, NDArray[Any]]

PACKAGE = Path(__file__).parents[1]
_RUNNING: set[int] = set()  # the threads that are inside a graph

# ONNX Runtime reads this when it is imported. Otherwise it reports to Microsoft.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


class Graph:
    """`builder` is the "module:function" that makes an `Exportable` of the arguments.

    `identity` stands for all in them that changes the graph.
    """

    def __init__(self, builder: str, *arguments: object, identity: object) -> None:
        graph = Lazy(partial(_load, builder, arguments, identity))
        self._on_all_cores, self._on_one_core = (Lazy(partial(_open, graph, n)) for n in (0, 1))

    def __call__(self, inputs: Arrays) -> dict[str, Any]:
        """The outputs, by name. Inputs that the graph does not read are passed over.

        Photos side by side, on a core each, are quicker than photos in turn on all cores.
        """
        session = (self._on_one_core if _RUNNING else self._on_all_cores).get()
        read = {one.name: inputs[one.name] for one in session.get_inputs()}
        names = [one.name for one in session.get_outputs()]
        _RUNNING.add(thread := threading.get_ident())
        try:
            return dict(zip(names, session.run(names, read), strict=True))
        finally:
            _RUNNING.discard(thread)

    @property
    def notes(self) -> dict[str, str]:
        return self._on_all_cores.get().get_modelmeta().custom_metadata_map


def _load(builder: str, arguments: tuple[object, ...], identity: object) -> bytes:
    graphs, key = Cache("graphs"), sha256_of(builder, identity, _definitions())
    if (graph := graphs.get(key)) is None:
        graph = _export_elsewhere(builder, arguments)
        graphs.put(key, graph)
    return graph


def _open(graph: Lazy[bytes], threads: int) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or cores()
    options.log_severity_level = 3  # errors only
    # Between runs, its threads must leave the cores to decoding and drawing.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(graph.get(), options, ["CPUExecutionProvider"])


@cache
def _definitions() -> list[str]:
    """The source of every network, so that no graph outlives the code that it came from."""
    folders = PACKAGE / "model", PACKAGE / "detection"
    return [sha256_file(path) for folder in folders for path in sorted(folder.glob("*.py"))]


def _export_elsewhere(builder: str, arguments: tuple[object, ...]) -> bytes:
    log.info("Preparing the %s for this CPU; this happens once.", builder.rpartition("_")[2])
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder, "answer")
        command = [sys.executable, "-P", "-m", "ipd_cli.model.export", str(answer)]
        request = pickle.dumps((builder, arguments))
        environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(PACKAGE.parent), *sys.path])}
        process = subprocess.run(command, input=request, capture_output=True, env=environment)
        if process.returncode:
            lines = process.stderr.decode(errors="replace").strip().splitlines()
            cause = lines[-1] if lines else "it was killed, perhaps for lack of memory"
            raise IpdError(f"The network could not be exported to ONNX: {cause}.")
        graph: bytes | IpdError = pickle.loads(answer.read_bytes())
    if isinstance(graph, IpdError):
        raise graph
    return graph
