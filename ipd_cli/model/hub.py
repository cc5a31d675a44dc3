"""Pretrained weights from the Hugging Face Hub: downloaded once, then never asked for again."""

import os
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from ipd_cli.errors import IpdError, UsageError, log
from ipd_cli.media.hashing import sha256_file

# A publisher's later upload must not change the answers of a model that was trained before it.
REVISIONS = {
    "timm/vit_small_patch14_reg4_dinov2.lvd142m": "c04b5193082a8d5b0c4856c7937384a48136c5de",
    "timm/vit_base_patch14_reg4_dinov2.lvd142m": "3b06466a5548c52b8b98822e1390987695fcbf82",
    "timm/resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "timm/resnet50.tv_in1k": "78f3ecfdb38e06d9b8397f662e7ab8fee96026fa",
    "facebook/detr-resnet-50": "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
}

# The hub's client reads this when it is imported. Otherwise it also asks which tool is running it.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


def hub_file(repository: str, filename: str) -> Path:
    """The repository may end in @REVISION."""
    repository, _, revision = repository.partition("@")
    path = _fetch(repository, filename, revision or REVISIONS.get(repository))
    # The hub's cache links each large file to a blob that is named after its SHA-256.
    blob = path.readlink().name if path.is_symlink() else ""
    if len(blob) == 64 and blob != sha256_file(path):
        raise _damaged(path)
    return path


def _damaged(path: Path) -> IpdError:
    return IpdError(f"{path.resolve()} is damaged. Delete it and run again.")


def _fetch(repository: str, filename: str, revision: str | None) -> Path:
    from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(repository, filename, revision=revision), str):
        return Path(cached)
    log.info("Downloading %s from huggingface.co; this happens once.", repository)
    # Its HTTP client overflows on a wait of over 24 days, which is a common way to say "no limit".
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 24 * 60 * 60)
    try:
        return Path(hf_hub_download(repository, filename, revision=revision))
    except Exception as error:  # the HTTP client's errors share no base with the hub's
        raise IpdError(
            f"Could not download {repository} from huggingface.co ({type(error).__name__}). "
            "Check the connection and free disk space and run again, or copy the Hugging Face "
            "cache from a machine that has it."
        ) from error


def timm_model(name: str, **options: object) -> Any:
    """Without its classifier, and as yet without weights."""
    import timm

    name = name.partition("@")[0]
    if name not in timm.list_pretrained():
        raise UsageError(f"timm has no pretrained {name}. Name one in full, as MODEL.WEIGHTS.")
    return timm.create_model(name, num_classes=0, **options)


def timm_weights(name: str, model: nn.Module) -> dict[str, Tensor]:
    """The pretrained weights of a timm network, as far as `model` has places for them."""
    path = hub_file(f"timm/{name}", "model.safetensors")
    try:
        weights = load_file(path)
    except SafetensorError as error:
        raise _damaged(path) from error
    return {key: weights[key] for key in model.state_dict() if key in weights}
