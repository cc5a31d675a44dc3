"""POINT's relation module, for all photos, people and heads at once."""

from bisect import bisect_left
from collections import defaultdict

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from ipd_cli.utils.device import send

SIZE_CLASSES = 16, 48, 128  # the most people in a photo of each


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
        return F.linear(people, weight, bias).mT


def in_size_classes(block: nn.Module, people: Tensor, scenes: Tensor, counts: list[int]) -> Tensor:
    """The block on (P, width) people, photo after photo, without padding all to the fullest.

    Past the largest class, photos go one by one and their pairs are computed again for the
    gradient, so only one's are held at a time.
    """
    classes = defaultdict(list)
    for photo, count in enumerate(counts):
        is_crowd = count > SIZE_CLASSES[-1]
        classes[-1 - photo if is_crowd else bisect_left(SIZE_CLASSES, count)].append(photo)

    sizes, device = torch.tensor(counts), people.device
    starts, positions = sizes.cumsum(0) - sizes, torch.empty(len(people), dtype=torch.long)
    related: list[Tensor] = []
    for photos in classes.values():
        places = torch.arange(max(counts[photo] for photo in photos))
        mask = places < sizes[photos, None]
        rows = (starts[photos, None] + places) * mask
        positions[rows[mask]] = sum(map(len, related)) + mask.flatten().nonzero()[:, 0]
        own_scenes = F.embedding(send(torch.tensor(photos), device), scenes)
        inputs = F.embedding(send(rows, device), people), own_scenes, send(mask, device)
        if len(places) > SIZE_CLASSES[-1]:
            related.append(checkpoint(block, *inputs, use_reentrant=False).flatten(0, 1))
        else:
            related.append(block(*inputs).flatten(0, 1))
    return F.embedding(send(positions, device), torch.cat(related))
