"""One process, or the several that `accelerate launch` or `torchrun` has started."""

import os
from collections.abc import Sequence

from torch import nn

from ipd_cli.utils.device import choose_device


class ProcessGroup:
    def __init__(self, device: str = "auto") -> None:
        self.device = choose_device(device)
        self.rank, self.world_size = 0, 1
        # An accelerator's state is shared by the whole process and would fix its device for good.
        if int(os.environ.get("WORLD_SIZE", "1")) > 1:
            from accelerate import Accelerator

            # The encoder chooses its own precision, so that it is the same wherever the model runs.
            self._accelerator = Accelerator(cpu=self.device.type == "cpu", mixed_precision="no")
            self.rank = self._accelerator.process_index
            self.world_size = self._accelerator.num_processes
            if self.device.type != "cpu":
                self.device = self._accelerator.device
        self.is_main = self.rank == 0

    def share_gradients(self, network: nn.Module) -> nn.Module:
        if self.world_size == 1:
            return network
        self._accelerator.free_memory()
        shared = self._accelerator.prepare_model(network, device_placement=False)
        shared.broadcast_buffers = False  # all are frozen, and a step has several forward passes
        return shared

    def shard[T](self, items: Sequence[T]) -> Sequence[T]:
        """This process's part. `all_gather` puts the parts together in their order."""
        start, stop = (rank * len(items) // self.world_size for rank in (self.rank, self.rank + 1))
        return items[start:stop]

    def all_gather[T](self, part: list[T]) -> list[T]:
        if self.world_size == 1:
            return part
        from accelerate.utils import gather_object

        return gather_object(part)

    def broadcast[T](self, value: T) -> T:
        """The main process's value, once every process has come this far."""
        return self.all_gather([value])[0]

    def barrier(self) -> None:
        self.broadcast(None)
