"""A backbone whose linear layers multiply bytes, for export to ONNX Runtime.

Each layer's input is rounded to 256 steps between its least and greatest value, so a few huge
values leave the others almost none. DINOv2 has such values, in the same channels for any picture.
They are moved into the weights where a layer norm can do that for free (SmoothQuant: Xiao et al.,
2023), and a layer where they remain stays in float.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# Weights take 7 bits: without VNNI, x86 adds two products in 16 bits, which 8 would overflow.
LARGEST_WEIGHT = 63
MAX_CREST = 60  # an input's greatest value over its root mean square, for its layer to be quantised


class Int8Linear(nn.Module):
    """It can be exported, but not run by torch."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.scales = nn.Buffer(layer.weight.abs().amax(dim=1).clamp(min=1e-12) / LARGEST_WEIGHT)
        self.weight = nn.Buffer((layer.weight.T / self.scales).round().to(torch.int8).contiguous())
        self.bias = layer.bias

    def forward(self, tokens: Tensor) -> Tensor:
        return torch.onnx.ops.symbolic(
            "com.microsoft::DynamicQuantizeMatMul",
            (tokens, self.weight, self.scales, None, self.bias),
            dtype=tokens.dtype,
            shape=(*tokens.shape[:-1], len(self.scales)),
            version=1,
        )


@torch.no_grad()
def quantise(backbone: Any) -> None:
    inputs = _layer_inputs(backbone)
    for block in backbone.blocks:
        for norm, layer in ((block.norm1, block.attn.qkv), (block.norm2, block.mlp.fc1)):
            peaks, weights = inputs[layer].abs().amax(dim=0), layer.weight.abs().amax(dim=0)
            shift = (peaks.clamp(min=1e-3) / weights.clamp(min=1e-5)).sqrt()
            norm.weight /= shift
            norm.bias /= shift
            layer.weight *= shift
            inputs[layer] = inputs[layer] / shift
    for name, layer in list(backbone.named_modules()):
        if layer in inputs and _crest(inputs[layer]) < MAX_CREST:
            backbone.set_submodule(name, Int8Linear(layer))


def _crest(values: Tensor) -> float:
    return float(values.abs().max() / values.square().mean().sqrt())


def _layer_inputs(backbone: nn.Module) -> dict[nn.Module, Tensor]:
    """The (tokens, channels) that each linear layer is given for one picture."""
    inputs: dict[nn.Module, Tensor] = {}
    hooks = [
        layer.register_forward_pre_hook(lambda layer, given: inputs.update({layer: given[0][0]}))
        for layer in backbone.modules()
        if isinstance(layer, nn.Linear)
    ]
    backbone(_picture())
    for hook in hooks:
        hook.remove()
    return inputs


def _picture(side: int = 308) -> Tensor:
    """Blocks of random colours at all scales, which stand in for a photo."""
    random, picture = torch.Generator().manual_seed(0), torch.zeros(1, 3, side, side)
    for cells in (2, 5, 11, 31, 101, side):
        picture += (
            F.interpolate(torch.randn(1, 3, cells, cells, generator=random), side) / cells**0.4
        )
    return (128 + 55 * picture).clamp(0, 255).permute(0, 2, 3, 1).byte()
