"""POINT's relation module, for all photos, people and heads at once."""

import torch
from torch import Tensor, nn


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
        keys, queries, values = (
            layer(people).unflatten(2, (self.heads, -1))  # (B, N, heads, width / heads)
            for layer in (self.key, self.query, self.value)
        )
        # P is linear, so it is applied before the pairwise sum and no N x N x width tensor exists.
        sent = torch.einsum("bihc,hc->bhi", keys, self.pair.weight) + self.pair.bias[:, None]
        received = torch.einsum("bjhc,hc->bhj", queries, self.pair.weight)
        involvement = self.event(people + scene[:, None]).relu().transpose(1, 2)  # (B, heads, N)

        interaction = (sent[..., None] + received[..., None, :]).relu() * involvement[..., None]
        attention = interaction.masked_fill(~mask[:, None, None], -torch.inf).softmax(dim=3)
        values = values.masked_fill(~mask[..., None, None], 0)  # padding sends nothing
        return people + torch.einsum("bhij,bihc->bjhc", attention, values).flatten(2)
