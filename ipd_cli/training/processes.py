"""One process, or the several that `accelerate launch` or `torchrun` has started."""

import os
from typing import Any, TypeVar

from torch import nn

from ipd_cli.devices import choose_device

T = TypeVar("T")


class Processes:
    def __init__(self, device: str = "auto") -> None:
        self.device = choose_device(device)
        self.count, self.index = 1, 0
        # An accelerator's state is shared by the whole process and would fix its device for good.
        self._accelerator: Any = None
        if int(os.environ.get("WORLD_SIZE", "1")) > 1:
            from accelerate import Accelerator

            on_cpu = self.device.type == "cpu"
            # The encoder chooses its own precision, so that it is the same wherever the model runs.
            self._accelerator = Accelerator(cpu=on_cpu, mixed_precision="no")
            self.count, self.index = (
                self._accelerator.num_processes,
                self._accelerator.process_index,
            )
            self.device = self.device if on_cpu else self._accelerator.device
        self.is_main = self.index == 0

    def share_gradients(self, network: nn.Module) -> nn.Module:
        if self.count == 1:
            return network
        self._accelerator.free_memory()
        shared = self._accelerator.prepare_model(network, device_placement=False)
        shared.broadcast_buffers = False  # all are frozen, and a step has several forward passes
        return shared

    def agree_on(self, value: T) -> T:
        """The main process's value, once every process has come this far."""
        return self.join([value])[0]

    def own_part(self, count: int) -> range:
        return range(self.index * count // self.count, (self.index + 1) * count // self.count)

    def join(self, part: list[T]) -> list[T]:
        if self.count == 1:
            return part
        from accelerate.utils import gather_object

        return gather_object(part)
