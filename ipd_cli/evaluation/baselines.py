"""What people use in place of a model."""

from collections.abc import Callable

import numpy as np

from ipd_cli.boxes import Boxes, Scores, Size, areas, centres


def largest(boxes: Boxes, size: Size) -> Scores:
    return areas(boxes)


def central(boxes: Boxes, size: Size) -> Scores:
    """Nearest to the middle, in fractions of the photo."""
    return -np.linalg.norm(centres(boxes) / size - 0.5, axis=1)


BASELINES: dict[str, Callable[[Boxes, Size], Scores]] = {"largest": largest, "central": central}
