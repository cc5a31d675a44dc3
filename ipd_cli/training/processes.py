"""One process, or the several that `accelerate launch` or `torchrun` has started."""

from typing import TypeVar

import torch
from accelerate import Accelerator
from accelerate.utils import broadcast_object_list, gather_object
from torch import nn

from ipd_cli.devices import choose_device

T = TypeVar("T")


class Processes:
    def __init__(self, device: str = "auto") -> None:
        chosen = choose_device(device)
        # The encoder chooses its own precision, so that it is the same wherever the model runs.
        self._accelerator = Accelerator(cpu=chosen.type == "cpu", mixed_precision="no")
        self.count: int = self._accelerator.num_processes
        self.index: int = self._accelerator.process_index
        self.is_main = self.index == 0
        several_gpus = self.count > 1 and chosen.type != "cpu"
        self.device: torch.device = self._accelerator.device if several_gpus else chosen

    def share_gradients(self, network: nn.Module) -> nn.Module:
        if self.count == 1:  # the accelerator would keep every run's network alive
            return network
        self._accelerator.free_memory()
        shared = self._accelerator.prepare_model(network, device_placement=False)
        shared.broadcast_buffers = False  # all are frozen, and a step has several forward passes
        return shared

    def agree_on(self, value: T) -> T:
        """The main process's value, once every process has come this far."""
        self._accelerator.wait_for_everyone()
        return broadcast_object_list([value])[0]

    def own_part(self, count: int) -> range:
        return range(self.index * count // self.count, (self.index + 1) * count // self.count)

    def join(self, part: list[T]) -> list[T]:
        return gather_object(part)
