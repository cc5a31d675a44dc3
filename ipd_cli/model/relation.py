"""POINT's relation module, for all photos, people and heads at once."""

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

SIZE_CLASSES = 16, 128  # the most people in a photo of each


class RelationBlock(nn.Module):
    """Each person shares out their attention, and collects what the others send.

        e[i, j] = relu(P(K f_i + Q f_j)) * relu(G(f_i + g))
        a[i, j] = softmax over j of e[i, j]
        r_j     = sum over i of a[i, j] * V f_i

    Unlike a transformer, this normalises over receivers and sums over senders, so somebody whom
    many people attend to collects more.
    """

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.key = nn.Linear(width, width)  # K, Q and V of all heads, side by side
        self.query = nn.Linear(width, width)
        self.value = nn.Linear(width, width)
        self.pair = nn.Linear(width // heads, heads)  # P: row h belongs to head h
        self.event = nn.Linear(width, heads)  # G

    def forward(self, people: Tensor, scene: Tensor, mask: Tensor) -> Tensor:
        """(B, N, width) people, (B, width) scenes and a (B, N) mask give (B, N, width)."""
        sent = self._paired(self.key, people) + self.pair.bias[:, None]  # (B, heads, N)
        received = self._paired(self.query, people)
        involvement = self.event(people + scene[:, None]).relu().mT

        interaction = (sent[..., None] + received[..., None, :]).relu() * involvement[..., None]
        padding = people.new_zeros(mask.shape).masked_fill(~mask, -torch.inf)  # receives nothing
        attention = (interaction + padding[:, None, None]).softmax(dim=3)  # (B, heads, N, N)
        values = (self.value(people) * mask[..., None]).unflatten(2, (self.heads, -1))  # nor sends
        return people + torch.einsum("bhij,bihc->bjhc", attention, values).flatten(2)

    def _paired(self, layer: nn.Linear, people: Tensor) -> Tensor:
        """P after K or Q. Both are linear, so they fold into one number per person and head."""
        per_head = layer.weight.unflatten(0, (self.heads, -1))
        weight = torch.einsum("hc,hcw->hw", self.pair.weight, per_head)
        bias = (self.pair.weight * layer.bias.view(self.heads, -1)).sum(dim=1)
        return nn.functional.linear(people, weight, bias).mT


def in_size_classes(block: nn.Module, people: Tensor, scenes: Tensor, mask: Tensor) -> Tensor:
    """The block's output, without padding every photo's N x N pairs to those of the fullest.

    Past the largest class, photos go one by one and their pairs are computed again for the
    gradient, so only one's are held at a time.
    """
    if mask.shape[1] <= SIZE_CLASSES[0]:
        return block(people, scenes, mask)
    related, waiting = people.clone(), mask.new_ones(len(mask))
    for size in SIZE_CLASSES:
        fits = waiting & ~mask[:, size:].any(dim=1)
        related[fits, :size] = block(people[fits, :size], scenes[fits], mask[fits, :size])
        waiting = waiting & ~fits
    for photo in waiting.nonzero():
        inputs = people[photo], scenes[photo], mask[photo]
        related[photo] = checkpoint(block, *inputs, use_reentrant=False)
    return related
