"""What a user is told. An error names the file, the cause and what to do."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

log = logging.getLogger("ipd_cli")  # for all other messages


class IpdError(Exception):
    """The work cannot be done; the command exits with 1."""


class UsageError(IpdError):
    """The options are wrong or contradict each other; the command exits with 2."""


class PhotoError(IpdError):
    """One photo cannot be used. Work on many photos reports it and goes on."""

    def __init__(self, path: Path | str, reason: str) -> None:
        super().__init__(path, reason)
        self.path = path
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}."


@contextmanager
def device_errors(advice: str = "Close other programs, or use another --device.") -> Iterator[None]:
    """Says what a failure of the memory or the GPU means. Few have an error class of their own."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        if isinstance(error, MemoryError) or re.search("out of memory|CPUAlloc|ALLOC_FAIL", cause):
            raise IpdError(f"Out of memory. {advice}") from error
        if re.search("CUDA|cuDNN|CUBLAS|NVIDIA|HIP error|MPS", cause):
            advice = "Use --device cpu, or install a PyTorch that suits this card and its driver."
            raise IpdError(f"The GPU failed ({cause}). {advice}") from error
        raise
