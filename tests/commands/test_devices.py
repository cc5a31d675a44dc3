"""What goes wrong on a GPU, which is mocked."""

import subprocess
import sys

import pytest
import torch

from ipd_cli import IpdError, Predictor
from tests.helpers import TWO_MEN

FAILURES = [
    (torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 MiB"), "Out of memory"),
    (RuntimeError("CUDA error: no kernel image is available for execution"), "no kernel image"),
]
CPU_AFTER_GPU = """
import torch
from ipd_cli.training.distributed import ProcessGroup
torch.cuda.is_available, torch.cuda.set_device = lambda: True, lambda _: None
torch.cuda.device_count, torch.cuda.get_device_name = lambda: 1, lambda *_: "mock"
torch.accelerator.current_accelerator = lambda **_: torch.device("cuda")
print(ProcessGroup("auto").device, ProcessGroup("cpu").device)
"""


@pytest.mark.parametrize(("error", "message"), FAILURES)
@pytest.mark.parametrize("step", ["to", "__call__"])
def test_a_failing_gpu_is_not_a_damaged_model(ipd, monkeypatch, empty_cache, error, message, step):
    def fail(*_, **__):
        raise error

    for module in ("detection", "inference.predictor"):  # a device that only torch knows
        monkeypatch.setattr(f"ipd_cli.{module}.device_name", lambda _: "cpu:0")
    monkeypatch.setattr(torch.nn.Module, step, fail)
    assert message in ipd("annotate", TWO_MEN, code=1).err
    with pytest.raises(IpdError, match=message):
        Predictor()(TWO_MEN)


def test_one_program_can_train_on_a_gpu_and_then_on_the_cpu():
    assert subprocess.check_output([sys.executable, "-c", CPU_AFTER_GPU], text=True) == "cuda cpu\n"
