"""Pretrained weights from the Hugging Face Hub: downloaded once, then never asked for again."""

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING

from ipd_cli.digests import file_digest
from ipd_cli.errors import IpdError

if TYPE_CHECKING:
    from torch import Tensor, nn

log = logging.getLogger(__name__)


# The hub's client reads this when it is imported. Otherwise it also asks which tool is running it.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


def hub_file(repository: str, filename: str) -> Path:
    path = _fetch(repository, filename)
    # The hub's cache links each large file to a blob that is named after its SHA-256.
    blob = path.readlink().name if path.is_symlink() else ""
    if len(blob) == 64 and blob != file_digest(path):
        raise _damaged(path)
    return path


def _damaged(path: Path) -> IpdError:
    return IpdError(f"{path.resolve()} is damaged. Delete it and run again.")


def _fetch(repository: str, filename: str) -> Path:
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
        raise _damaged(path) from error
    return {key: weights[key] for key in model.state_dict() if key in weights}
