"""The frozen DINOv2-S: one pass per photo, whatever its boxes."""

import math
import threading
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ipd_cli.devices import has_fast_bfloat16
from ipd_cli.digests import digest_of
from ipd_cli.hub import timm_weights
from ipd_cli.model.config import NetworkConfig

NAME = "vit_small_patch14_reg4_dinov2.lvd142m"
PATCH = 14  # pixels
CHANNELS = 384
HEADS = 6
PREFIX = 5  # the class token and 4 registers come before the patches
MIDWAY = 5  # the block whose output still shows where edges are
VERSION = 2  # of decoding and `Backbone`; cached maps of other versions are not used


class FeatureMap(NamedTuple):
    """In float16 on the CPU, so that a map from the cache equals a fresh one."""

    scene: Tensor  # (channels,), the class token
    patches: Tensor  # (rows, columns, channels)
    midway: Tensor  # the same, from half-way through the network
    attention: Tensor  # (rows, columns, maps), where the class and register tokens look; 1 is even


class Backbone:
    def __init__(self, config: NetworkConfig, device: torch.device) -> None:
        self.config = config
        self.device = device
        self.dtype = torch.bfloat16 if has_fast_bfloat16(device) else torch.float32
        self.identity = digest_of(
            VERSION, NAME, config.patches, config.attention_layers, str(self.dtype)
        )
        self._taps = threading.local()  # what the pass on this thread has met inside the network

    @cached_property
    def vit(self) -> Any:
        """Loaded on first use, so work on cached maps never pays for it."""
        import timm

        with torch.device("meta"):  # skips a random initialisation that would be overwritten
            vit = timm.create_model(NAME, num_classes=0, dynamic_img_size=True)
        vit.load_state_dict(timm_weights(NAME, vit), assign=True)
        for module in vit.modules():
            # Autocast would convert these for every photo. The residual stream stays in float32.
            if isinstance(module, torch.nn.Linear):
                module.to(self.dtype)
        taps = self._taps
        vit.blocks[MIDWAY].register_forward_hook(lambda _, __, out: setattr(taps, "midway", out))
        for block in vit.blocks[-self.config.attention_layers :]:
            block.attn.qkv.register_forward_hook(
                lambda _, __, qkv: taps.attention.append(_prefix_attention(qkv))
            )
        return vit.eval().requires_grad_(False).to(self.device)

    def pixels(self, image: Image.Image) -> Tensor:
        """The photo resized to a whole number of patches, as (height, width, 3) bytes."""
        patches = self.config.patches
        rows = min(patches, max(1, round(math.sqrt(patches * image.height / image.width))))
        columns = min(patches, max(1, round(math.sqrt(patches * image.width / image.height))))
        resized = image.resize((columns * PATCH, rows * PATCH), Image.Resampling.BICUBIC)
        return torch.from_numpy(np.array(resized))

    @torch.no_grad()
    def __call__(self, pixels: Tensor) -> FeatureMap:
        vit, taps = self.vit, self._taps
        mean, std = (
            torch.tensor(vit.pretrained_cfg[k], device=self.device) for k in ("mean", "std")
        )
        image = ((pixels.to(self.device) / 255 - mean) / std).permute(2, 0, 1)
        taps.attention = []
        with torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16):
            tokens = vit.forward_features(image[None])[0]
        grid = pixels.shape[0] // PATCH, pixels.shape[1] // PATCH
        maps = tokens[PREFIX:], vit.norm(taps.midway[0, PREFIX:]), torch.cat(taps.attention).T
        parts = tokens[0], *(one.unflatten(0, grid) for one in maps)
        return FeatureMap(*(part.to("cpu", torch.float16).contiguous() for part in parts))


def _prefix_attention(qkv: Tensor) -> Tensor:
    """The prefix tokens' rows of a layer's attention, which fused kernels never return."""
    queries, keys, _ = qkv[0].unflatten(1, (3, HEADS, -1)).permute(1, 2, 0, 3)
    with torch.autocast(qkv.device.type, enabled=False):
        logits = queries[:, :PREFIX].float() @ keys.float().mT / math.sqrt(keys.shape[2])
    attention = logits.softmax(dim=2)[..., PREFIX:]  # (HEADS, PREFIX, patches)
    return attention.flatten(0, 1) * attention.shape[2]
