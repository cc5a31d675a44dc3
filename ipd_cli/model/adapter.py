"""Low-rank adapters (Hu et al., 2022): a fine-tuned backbone in a few megabytes."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ipd_cli.model.checkpoint import Weights


def merge_adapter(weights: dict[str, Tensor], adapter: Weights) -> dict[str, Tensor]:
    """An adapter has LAYER.down and LAYER.up for some linear layers. Merged, it costs no time."""
    merged = dict(weights)
    for layer in {key.rpartition(".")[0] for key in adapter}:
        up, down = (torch.tensor(adapter[f"{layer}.{half}"]).float() for half in ("up", "down"))
        merged[f"{layer}.weight"] = weights[f"{layer}.weight"] + up @ down
    return merged


class LowRankLinear(nn.Module):
    """A frozen layer with its adapter beside it, for training. It starts as that layer."""

    def __init__(self, frozen: nn.Linear, rank: int) -> None:
        super().__init__()
        self.frozen, inputs, device = frozen, frozen.in_features, frozen.weight.device
        self.down = nn.Parameter(torch.randn(rank, inputs, device=device) / inputs**0.5)
        self.up = nn.Parameter(torch.zeros(frozen.out_features, rank, device=device))

    def forward(self, tokens: Tensor) -> Tensor:
        return self.frozen(tokens) + F.linear(F.linear(tokens, self.down), self.up)


def attach_adapter(backbone: nn.Module, blocks: int, rank: int) -> dict[str, nn.Parameter]:
    """To every linear layer of the last `blocks`. Returns what there is to train."""
    for block in list(backbone.get_submodule("blocks").children())[-blocks:]:
        for name, layer in list(block.named_modules()):
            if isinstance(layer, nn.Linear):
                block.set_submodule(name, LowRankLinear(layer, rank))
    return {name: one for name, one in backbone.named_parameters() if one.requires_grad}
