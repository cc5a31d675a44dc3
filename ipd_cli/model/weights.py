"""Weights and the card that describes them, in one safetensors file: loading runs no code."""

import json
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from ipd_cli.errors import IpdError, device_errors
from ipd_cli.files import write_file
from ipd_cli.schema import parse_versioned, versioned

C = TypeVar("C")
N = TypeVar("N", bound=nn.Module)

FORMAT = 1


def save_weights(path: Path, card: object, network: nn.Module) -> None:
    weights = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    values = versioned(card, FORMAT)
    values["crc32"] = _checksum(values, weights)
    write_file(path, save(weights, {"ipd": json.dumps(values)}))


def load_weights(
    path: Path, schema: type[C], build: Callable[[C, dict[str, Tensor]], N], device: torch.device
) -> tuple[C, N]:
    """`build` works on the CPU, so that a device's failure is never taken for the file's."""
    try:
        with device_errors(), safe_open(path, "pt") as file:
            text = (file.metadata() or {}).get("ipd", "")
            card = parse_versioned(schema, text, FORMAT, path)
            weights = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        values = json.loads(text)
        if values.pop("crc32", None) != _checksum(values, weights):
            raise SafetensorError
        with device_errors():
            network = build(card, weights)
    except (SafetensorError, RuntimeError) as error:
        raise IpdError(
            f"{path} is damaged or was not written by ipd. Copy or train it again."
        ) from error
    with device_errors():
        return card, network.to(device).eval()


def _checksum(card: dict[str, Any], weights: dict[str, Tensor]) -> int:
    """The format has none, and damaged weights would still give plausible scores."""
    total = zlib.crc32(json.dumps(card).encode())
    for name in sorted(weights):
        total = zlib.crc32(weights[name].flatten().view(torch.uint8).numpy().data, total)
    return total
