"""Where to crop: on the lead or the pair, and through nobody's head."""

from typing import TYPE_CHECKING

import numpy as np

from ipd_cli.boxes import Boxes, Margins, areas, centres, clip, from_xywh, grow, overlap, sides
from ipd_cli.types import Kind

if TYPE_CHECKING:
    from ipd_cli.inference.prediction import Prediction

HEAD: dict[Kind, Margins] = {"faces": (0.25, 0.45, 0.25, 0.2), "bodies": (-0.1, 0.02, -0.1, -0.7)}
PORTRAIT: dict[Kind, Margins] = {"faces": (1.3, 1.1, 1.3, 2.8), "bodies": (0.1, 0.1, 0.1, 0.06)}
SMALLEST = 0.45  # of the largest possible crop, so that a distant lead keeps some resolution
STEPS = np.linspace(-1, 1, 21)


def crop_box(prediction: Prediction, ratio: float) -> tuple[int, int, int, int]:
    """The best of many crops near the ideal one. With no lead, the largest that suits the crowd."""
    photo, leads = np.array(prediction.size), len(prediction.leads)
    largest = np.minimum(photo, (photo[1] * ratio, photo[0] / ratio))
    boxes = clip(prediction.boxes, prediction.size)
    heads = clip(grow(boxes, HEAD[prediction.kind]), prediction.size)
    while leads > 1 and (sides(_around(heads[:leads]))[0] + 3 > largest).any():
        leads -= 1  # they are too far apart for this ratio, once edges are rounded

    scale, centre = 1.0, photo / 2
    if leads:
        subject = _around(clip(grow(boxes[:leads], PORTRAIT[prediction.kind]), prediction.size))
        scale = float(np.clip((sides(subject)[0] / largest).max(), SMALLEST, 1))
        centre = centres(subject)[0]
    elif len(heads):
        weights = [person.score + 1e-3 for person in prediction.people]
        centre = np.average(centres(heads), axis=0, weights=weights)

    scales = np.unique(np.minimum(scale * np.array([0.9, 1, 1.1, 1.25, 1.5] if leads else [1]), 1))
    crops = np.vstack([_candidates(largest * s, centre, heads[:leads], photo) for s in scales])
    drift = (((centres(crops) - centre) / (largest * scale)) ** 2).sum(axis=1)
    zoom = np.log(sides(crops)[:, 0] / (largest[0] * scale)) ** 2
    shown = overlap(crops, heads) / areas(heads)  # (crops, people)
    cut = (shown > 0.02) & (shown < 0.98)
    # A head that is large in the crop is worth moving for; a speck in the crowd is not.
    prominence = np.sqrt(areas(heads) / areas(crops)[:, None])
    lost = (1 - shown[:, :leads]).sum(axis=1)
    cost = 1000 * lost + (cut * prominence).sum(axis=1) + 4 * drift + zoom
    x1, y1, x2, y2 = crops[cost.argmin()].astype(int).tolist()
    return x1, y1, x2, y2


def _around(boxes: Boxes) -> Boxes:
    return np.hstack([boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)])[None]


def _candidates(size: np.ndarray, centre: np.ndarray, heads: Boxes, photo: np.ndarray) -> Boxes:
    """Crops of one size around the centre, moved to hold the heads and to stay in the photo."""
    size = size.round().clip(1, photo)
    shifts = np.stack(np.meshgrid(STEPS, STEPS), axis=-1).reshape(-1, 2)
    corners = centre - size / 2 + shifts * size / 4
    if len(heads):
        start, end = _around(heads).reshape(2, 2)
        corners = corners.clip(*np.sort([np.ceil(end) - size, np.floor(start)], axis=0))
    corners = corners.round().clip(0, photo - size)
    return from_xywh(np.hstack([corners, np.broadcast_to(size, corners.shape)]))
