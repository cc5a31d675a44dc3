"""Where a person stands and how large they are, in the photo and among the others."""

import numpy as np
from numpy.typing import NDArray

from ipd_cli.boxes import Boxes, Size, centres, rescale, sides
from ipd_cli.choices import Kind

FEATURES = 21


def geometry(boxes: Boxes, size: Size, kind: Kind) -> NDArray[np.float64]:
    """(people, FEATURES), each of order 1, blind to left and right and to the boxes' order."""
    count = len(boxes)
    fractions = rescale(boxes, size, (1, 1))
    left, top, right, bottom = fractions.T
    x, y = centres(fractions).T
    width, height = sides(fractions).T
    area = width * height
    log_size, log_height = np.log(area) / 2, np.log(height)
    off_centre = np.hypot(x - 0.5, y - 0.5)
    places = centres(boxes) / np.sqrt(size[0] * size[1])
    gaps = np.linalg.norm(places[:, None] - places, axis=2) + 2 * np.eye(count)

    in_the_photo = [
        4 * abs(x - 0.5),
        2 * y - 1,
        2 * top - 1,
        2 * bottom - 1,
        4 * off_centre,
        log_size + 2.5,
        log_height + 2,
        np.log(width * size[0] / (height * size[1])),
        np.minimum(20 * np.minimum(left, 1 - right), 1),  # 0 when cut off by the frame
    ]
    among_the_others = [
        log_size - log_size.max(),
        2 * (log_size - log_size.mean()),
        log_height - log_height.max(),
        2 * area / area.sum(),
        _reciprocal_rank(sides(boxes).prod(axis=1)),
        _reciprocal_rank(-off_centre.round(9)),
        4 * (off_centre - off_centre.min()),
        4 * abs(x - x.mean()),
        4 * (y - y.mean()),
        np.log(gaps.min(axis=1) / np.sqrt(area) + 0.1),  # the room around them
    ]
    of_the_photo = [np.full(count, np.log(count) - 2), np.full(count, kind == "faces")]
    return np.stack(in_the_photo + among_the_others + of_the_photo, axis=1)


def _reciprocal_rank(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """1 for the greatest, 1/2 for the next, and so on; equal values share a rank."""
    return 1 / (1 + (values > values[:, None]).sum(axis=1))
