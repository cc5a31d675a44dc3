"""Pretrained weights from the Hugging Face Hub: downloaded once, then never asked for again."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

from ipd_cli.errors import IpdError

if TYPE_CHECKING:
    from torch import Tensor, nn

log = logging.getLogger(__name__)


def hub_file(repository: str, filename: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(repository, filename), str):
        return Path(cached)
    log.info("Downloading %s from huggingface.co; this happens once.", repository)
    try:
        return Path(hf_hub_download(repository, filename))
    except Exception as error:  # the HTTP client's errors share no base with the hub's
        raise IpdError(
            f"Could not download {repository} from huggingface.co ({type(error).__name__}). "
            "Check the connection and free disk space and run again, or copy the Hugging Face "
            "cache from a machine that has it."
        ) from error


def timm_weights(name: str, model: "nn.Module") -> "dict[str, Tensor]":
    """The pretrained weights of a timm network, as far as `model` has places for them."""
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    path = hub_file(f"timm/{name}", "model.safetensors")
    try:
        weights = load_file(path)
    except SafetensorError as error:
        raise IpdError(f"{path.resolve()} is damaged. Delete it and run again.") from error
    return {key: weights[key] for key in model.state_dict() if key in weights}
