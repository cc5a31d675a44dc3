"""From a torch module to an ONNX graph. As a program, it answers the requests of `onnx.py`."""

import logging
import pickle
import pkgutil
import sys
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor, nn

from ipd_cli.errors import IpdError

OPSET = 23


@dataclass(frozen=True)
class Exportable:
    module: nn.Module
    inputs: dict[str, Tensor]  # examples, in the order of `forward`'s arguments
    free_axes: Mapping[str, Sequence[int]]  # of the inputs whose shapes vary
    outputs: Sequence[str]
    # Then one graph serves all models of an architecture, and a new run needs no export.
    takes_weights: bool = False
    notes: dict[str, str] = field(default_factory=dict)


class _WeightsAsInputs(nn.Module):
    def __init__(self, module: nn.Module, names: list[str]) -> None:
        super().__init__()
        self.inner, self.names = module, names

    def forward(self, inputs: list[Tensor], weights: list[Tensor]) -> tuple[Tensor, ...]:
        given = dict(zip(self.names, weights, strict=True))
        return torch.func.functional_call(self.inner, given, tuple(inputs))


def export(what: Exportable) -> bytes:
    weights = what.module.state_dict() if what.takes_weights else {}
    module = _WeightsAsInputs(what.module, list(weights)).eval().requires_grad_(False)
    free = [dict.fromkeys(what.free_axes.get(n, ()), torch.export.Dim.DYNAMIC) for n in what.inputs]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            module,
            (list(what.inputs.values()), [weight.clone() for weight in weights.values()]),
            input_names=[*what.inputs, *weights],
            output_names=list(what.outputs),
            dynamic_shapes=(free, [None] * len(weights)),
            opset_version=OPSET,
            verbose=False,
        )
    assert program
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of this machine
    program.model.graph.metadata_props.clear()
    program.model.metadata_props.update(what.notes)
    return program.model_proto.SerializeToString()


if __name__ == "__main__":
    builder, arguments = pickle.load(sys.stdin.buffer)
    answer: bytes | IpdError
    try:
        answer = export(pkgutil.resolve_name(builder)(*arguments))
    except IpdError as error:
        answer = error
    Path(sys.argv[1]).write_bytes(pickle.dumps(answer))
