"""Where the networks run, and at what precision."""

import os

import torch

from ipd_cli.errors import UsageError

# A forked process inherits none of torch's threads, and would wait for them for ever.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


def choose_device(name: str = "auto") -> torch.device:
    """The named device or, for "auto", the GPU when there is one."""
    gpu = torch.accelerator.current_accelerator(check_available=True)
    if name == "auto":
        return gpu or torch.device("cpu")
    try:
        device = torch.device(name)
    except RuntimeError as error:
        raise UsageError(f"{name!r} is not a device. Use auto, cpu, cuda:N or mps.") from error
    count = torch.accelerator.device_count() if gpu and device.type == gpu.type else 0
    if device.type != "cpu" and (device.index or 0) >= count:
        raise UsageError(f"PyTorch finds no device {name} here. Use --device cpu.")
    return device


def send(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Copies to a GPU from pinned memory, since any other copy waits for all queued work."""
    if device.type == "cuda" and tensor.is_cpu:
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def reduced_precision(device: torch.device) -> torch.autocast:
    enabled = has_fast_bfloat16(device) and not torch.compiler.is_exporting()
    return torch.autocast(device.type, torch.bfloat16, enabled=enabled)


def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether bfloat16 runs in hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
