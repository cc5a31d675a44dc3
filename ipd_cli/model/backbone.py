"""A vision transformer from timm: one pass per photo, whatever its boxes."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ipd_cli.boxes import Size
from ipd_cli.errors import UsageError
from ipd_cli.media.hashing import sha256_of
from ipd_cli.model.adapter import merge_adapter
from ipd_cli.model.checkpoint import Weights
from ipd_cli.model.config import DEFAULT_BACKBONE, NetworkConfig
from ipd_cli.model.export import Exportable
from ipd_cli.model.extractor import Extractor, Pixels
from ipd_cli.model.hub import timm_model, timm_weights
from ipd_cli.model.int8 import quantise
from ipd_cli.utils.cache import Cache
from ipd_cli.utils.device import has_fast_bfloat16, send
from ipd_cli.utils.parallel import Lazy, map_in_groups


class BackboneShape(NamedTuple):
    patch: int  # pixels along its side
    channels: int
    depth: int
    maps: int  # of attention in each layer: one for each head and class or register token


class FeatureMap(NamedTuple):
    """Of one photo, or stacked for a batch."""

    scene: Tensor  # (channels,), the class token
    patches: Tensor  # (rows, columns, channels)
    intermediate: Tensor  # the same, from half-way through, where edges still show
    attention: Tensor  # (rows, columns, maps), where the class and register tokens look; 1 is even

    @property
    def size(self) -> Size:
        """In patches."""
        return self.patches.shape[-2], self.patches.shape[-3]

    @classmethod
    def stack(cls, maps: Sequence[FeatureMap]) -> FeatureMap:
        return cls(*map(torch.stack, zip(*maps, strict=True)))

    def unstacked(self) -> Iterator[FeatureMap]:
        return map(FeatureMap, *self, strict=True)

    def stored(self) -> FeatureMap:
        """In float16, as the cache holds it, so that cached maps equal fresh ones."""
        return FeatureMap(*(part.detach().half() for part in self))


class Backbone(nn.Module):
    """timm's layers under a loop of our own, since fused kernels never return their attention."""

    def __init__(
        self, config: NetworkConfig, adapter: Weights, dtype: torch.dtype, device: torch.device
    ) -> None:
        super().__init__()
        vit = _empty_vit(config.backbone)
        vit.load_state_dict(merge_adapter(timm_weights(config.backbone, vit), adapter), assign=True)
        for module in vit.modules():
            # Autocast would convert these for every photo. The residual stream stays in float32.
            if isinstance(module, nn.Linear):
                module.to(dtype)
        self.dtype, self.attention_layers = dtype, config.attention_layers
        self.mean = nn.Buffer(torch.tensor(vit.pretrained_cfg["mean"])[:, None, None])
        self.std = nn.Buffer(torch.tensor(vit.pretrained_cfg["std"])[:, None, None])
        self.blocks, self.norm = vit.blocks, vit.norm
        vit.blocks, vit.norm = nn.Sequential(), nn.Identity()
        self.stem = vit  # what is left of it turns pixels into tokens
        self.eval().requires_grad_(False).to(device)

    def forward(self, pixels: Tensor) -> FeatureMap:
        """From (B, height, width, 3) bytes, a whole number of patches high and wide."""
        images = (pixels.permute(0, 3, 1, 2) / 255 - self.mean) / self.std
        prefix, attention = self.stem.num_prefix_tokens, []
        with torch.autocast(pixels.device.type, torch.bfloat16, self.dtype == torch.bfloat16):
            tokens = self.stem.forward_features(images)
            for depth, block in enumerate(self.blocks, 1):
                tokens, queries, keys = _run_block(block, tokens)
                if depth == len(self.blocks) // 2:
                    intermediate = tokens
                if depth > len(self.blocks) - self.attention_layers:
                    attention.append(_prefix_attention(queries, keys, prefix))
        tokens, intermediate = self.norm(tokens), self.norm(intermediate)
        maps = tokens[:, prefix:], intermediate[:, prefix:], torch.cat(attention, dim=1).mT
        grid = self.stem.patch_embed.dynamic_feat_size(pixels.shape[1:3])
        return FeatureMap(tokens[:, 0], *(one.unflatten(1, grid) for one in maps))


def _run_block(block: Any, tokens: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """What the block gives, and its (B, heads, tokens, width) queries and keys."""
    layer = block.attn
    qkv = layer.qkv(block.norm1(tokens)).unflatten(2, (3, layer.num_heads, -1))
    queries, keys, values = qkv.permute(2, 0, 3, 1, 4).unbind()
    queries, keys = layer.q_norm(queries), layer.k_norm(keys)
    mixed = _attend(queries, keys, values).transpose(1, 2).flatten(2)
    tokens = tokens + block.ls1(layer.proj(layer.norm(mixed)))
    return tokens + block.ls2(block.mlp(block.norm2(tokens))), queries, keys


def _attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    if queries.is_cpu and queries.dtype == torch.bfloat16:  # the fused kernel takes twice as long
        return (queries / math.sqrt(keys.shape[3]) @ keys.mT).softmax(dim=3) @ values
    return F.scaled_dot_product_attention(queries, keys, values)


def _prefix_attention(queries: Tensor, keys: Tensor, prefix: int) -> Tensor:
    """(B, heads * prefix, patches): how the class and register tokens attend to the patches."""
    with torch.autocast(keys.device.type, enabled=False):
        logits = queries[:, :, :prefix].float() @ keys.float().mT / math.sqrt(keys.shape[3])
    attention = logits.softmax(dim=3)[..., prefix:]
    return attention.flatten(1, 2) * attention.shape[3]


def _empty_vit(name: str) -> Any:
    from timm.models.vision_transformer import Block, VisionTransformer

    # On the meta device, it skips an initialisation that would be replaced.
    with suppress(TypeError), torch.device("meta"):
        vit = timm_model(name, dynamic_img_size=True)  # which other networks do not take
        if type(vit) is VisionTransformer and type(vit.blocks[0]) is Block and vit.has_class_token:
            return vit
    raise UsageError(f"backbone should be a plain ViT like {DEFAULT_BACKBONE}, not {name}.")


@cache
def backbone_shape(name: str) -> BackboneShape:
    """Read from timm and kept on disk, so that work on cached maps is spared its slow import."""
    shapes, key = Cache("backbones"), sha256_of(name, BackboneShape._fields)
    if stored := shapes.get(key):
        return BackboneShape(*json.loads(stored))
    vit = _empty_vit(name)
    maps = vit.blocks[0].attn.num_heads * vit.num_prefix_tokens
    shape = BackboneShape(vit.patch_embed.patch_size[0], vit.embed_dim, len(vit.blocks), maps)
    shapes.put(key, json.dumps(shape).encode())
    return shape


def example_map(config: NetworkConfig) -> FeatureMap:
    _, channels, _, maps = backbone_shape(config.backbone)
    grids = [
        torch.ones(18, 27, width) for width in (channels, channels, config.attention_layers * maps)
    ]
    return FeatureMap(torch.ones(channels), *grids).stored()


class CpuBackbone(nn.Module):
    """For export: one photo's (height, width, 3) bytes to its stored map."""

    def __init__(self, config: NetworkConfig, adapter: Weights) -> None:
        super().__init__()
        self.backbone = Backbone(config, adapter, torch.float32, torch.device("cpu"))
        self.patch = backbone_shape(config.backbone).patch
        if config.is_quantised:
            quantise(self.backbone)

    def forward(self, pixels: Tensor) -> FeatureMap:
        return FeatureMap(*(part[0] for part in self.backbone(pixels[None]).stored()))


def exportable_backbone(config: NetworkConfig, adapter: Weights) -> Exportable:
    module = CpuBackbone(config, adapter)
    inputs = {"pixels": torch.zeros(18 * module.patch, 27 * module.patch, 3, dtype=torch.uint8)}
    notes = {"patch": str(module.patch)}
    return Exportable(module, inputs, {"pixels": (0, 1)}, FeatureMap._fields, notes=notes)


class TorchExtractor(Extractor[FeatureMap]):
    def __init__(self, config: NetworkConfig, adapter: Weights, device: str) -> None:
        self.device = torch.device(device)
        dtype = torch.bfloat16 if has_fast_bfloat16(self.device) else torch.float32
        super().__init__(config, adapter, str(dtype))
        self.backbone = Lazy(partial(Backbone, config, adapter, dtype, self.device))

    @property
    def patch(self) -> int:
        return backbone_shape(self.config.backbone).patch

    @torch.no_grad()
    def encode(self, pixels: Sequence[Pixels]) -> list[FeatureMap]:
        """Only photos of one shape share a batch, since padding would change their features."""

        def encode_alike(alike: list[Pixels]) -> Iterator[FeatureMap]:
            batch = send(torch.from_numpy(np.stack(alike)), self.device)
            return self.backbone.get()(batch).stored().unstacked()

        return map_in_groups(encode_alike, pixels, key=lambda one: one.shape)
