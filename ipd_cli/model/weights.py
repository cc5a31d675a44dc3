"""Weights and the card that describes them, in one safetensors file: loading runs no code."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from ipd_cli.errors import IpdError
from ipd_cli.files import write_file
from ipd_cli.schema import parse_versioned, versioned

C = TypeVar("C")
N = TypeVar("N", bound=nn.Module)

FORMAT = 1


def save_weights(path: Path, card: object, network: nn.Module) -> None:
    weights = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    write_file(path, save(weights, {"ipd": json.dumps(versioned(card, FORMAT))}))


def load_weights(
    path: Path, schema: type[C], build: Callable[[C, dict[str, Tensor]], N]
) -> tuple[C, N]:
    try:
        with safe_open(path, "pt") as file:
            card = parse_versioned(schema, (file.metadata() or {}).get("ipd", ""), FORMAT, path)
            weights = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        return card, build(card, weights).eval()
    except (SafetensorError, RuntimeError) as error:
        raise IpdError(f"{path} is damaged or was not written by ipd.") from error
