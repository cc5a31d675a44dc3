"""What this machine has, found out without torch, whose import takes seconds."""

import os
import platform
import shutil
from pathlib import Path

GPU_DRIVERS = Path("/dev/nvidiactl"), Path("/dev/kfd"), Path("/dev/dxg")  # NVIDIA, AMD and WSL


def cores() -> int:
    """Those that this process should use. Ray and torchrun say so in OMP_NUM_THREADS."""
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    return int(allowed) if allowed.isdecimal() and int(allowed) else os.process_cpu_count() or 1


def device_name(asked: str) -> str:
    """Such as "cpu" or "cuda:1". For "auto", torch is asked only if there may be a GPU."""
    if asked == "cpu" or (asked == "auto" and not _may_have_gpu()):
        return "cpu"
    from ipd_cli.utils.device import choose_device

    device = choose_device(asked)
    return "cpu" if device.type == "cpu" else str(device)


def _may_have_gpu() -> bool:
    if platform.system() == "Darwin":
        return platform.machine() == "arm64"
    return any(path.exists() for path in GPU_DRIVERS) or bool(shutil.which("nvidia-smi"))


def default_batch_size(device: str) -> int:
    """Of photos. A CPU gains nothing from more than one."""
    return 1 if device == "cpu" else 16


def batches_in_flight(device: str) -> int:
    """One for each core; or two for a GPU, so that it works while the other is prepared."""
    return min(cores(), 16) if device == "cpu" else 2
