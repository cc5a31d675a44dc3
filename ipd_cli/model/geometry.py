"""Each person's place and size, of order 1, blind to left and right and to the boxes' order."""

import torch
from torch import Tensor

GEOMETRY = 21  # features of one kind of box


def geometry(boxes: Tensor, size: Tensor) -> Tensor:
    """(2, people, GEOMETRY), from the heads and the bodies in a photo of this width and height."""
    left, top, right, bottom = (boxes / size.tile(2)).unbind(2)
    x, y, width, height = (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
    area, ones = width * height, torch.ones_like(x)
    log_size, log_height = area.log() / 2, height.log()
    off_centre = ((x - 0.5) ** 2 + (y - 0.5) ** 2).sqrt()
    shape = size[0] / size[1]
    gaps = (
        shape * (x[..., None] - x[:, None]) ** 2 + (y[..., None] - y[:, None]) ** 2 / shape
    ).sqrt()
    places = torch.arange(boxes.shape[1])
    nearest = gaps.masked_fill(places[:, None] == places, 2).amin(dim=2)
    pixels = (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])  # exact, for ties

    in_the_photo = [
        4 * (x - 0.5).abs(),
        2 * y - 1,
        2 * top - 1,
        2 * bottom - 1,
        4 * off_centre,
        log_size + 2.5,
        log_height + 2,
        (shape * width / height).log(),
        (20 * left.minimum(1 - right)).clamp(max=1),  # 0 when cut off by the frame
    ]
    among_the_others = [
        log_size - log_size.amax(1, keepdim=True),
        2 * (log_size - log_size.mean(1, keepdim=True)),
        log_height - log_height.amax(1, keepdim=True),
        2 * area / area.sum(1, keepdim=True),
        _reciprocal_rank(pixels),
        _reciprocal_rank(-(1e9 * off_centre).round()),
        4 * (off_centre - off_centre.amin(1, keepdim=True)),
        4 * (x - x.mean(1, keepdim=True)).abs(),
        4 * (y - y.mean(1, keepdim=True)),
        (nearest / area.sqrt() + 0.1).log(),  # the room around them
    ]
    is_face = boxes.new_tensor([[1], [0]])
    of_the_photo = [ones * ones.sum(1, keepdim=True).log() - 2, ones * is_face]
    return torch.stack(in_the_photo + among_the_others + of_the_photo, dim=2)


def _reciprocal_rank(values: Tensor) -> Tensor:
    """1 for the greatest, 1/2 for the next, and so on; equal values share a rank."""
    return 1 / (1 + (values[:, None] > values[..., None]).sum(dim=2).to(values.dtype))
