"""Filling in the box that a data set lacks: faces from keypoints, and bodies from a detector."""

from collections.abc import Mapping
from itertools import product

import numpy as np
from numpy.typing import NDArray

from ipd_cli.boxes import Boxes, areas, centres, from_cxcywh, match, overlap, sides
from ipd_cli.model.people import People

Keypoints = Mapping[str, NDArray[np.float64]]  # the x and y of those that are visible

EYES, EARS = ("left_eye", "right_eye"), ("left_ear", "right_ear")
SHOULDERS = "left_shoulder", "right_shoulder"
# A face's height, from hairline to chin, in distances between two keypoints when neither is
# foreshortened. These are rough proportions of an adult's head, fitted to no data.
SPANS = {
    EYES: 2.9,
    EARS: 1.2,
    **dict.fromkeys(zip(EYES, EARS, strict=True), 2.2),
    **dict.fromkeys(product(["nose"], EARS), 1.7),
    **dict.fromkeys(product(["nose"], EYES), 3.5),
}
FACE_SHAPE = 0.78  # width / height
SURE = 0.9  # a detector's confidence in a body without a face


def with_heads(bodies: Boxes, keypoints: list[Keypoints]) -> People:
    heads = np.reshape(list(map(_head, bodies, keypoints, strict=True)), (-1, 4))
    facing = [float(bool({"nose", *EYES} & one.keys())) if one else np.nan for one in keypoints]
    return People(heads, bodies, np.array(facing), np.ones(len(bodies)))


def _head(body: Boxes, keypoints: Keypoints) -> Boxes:
    on_head = np.array([keypoints[name] for name in ("nose", *EYES, *EARS) if name in keypoints])
    heights = [
        span * np.linalg.norm(keypoints[one] - keypoints[other])
        for (one, other), span in SPANS.items()
        if one in keypoints and other in keypoints
    ]
    if heights and max(heights) > 2:
        height = max(heights)
        x, y = (on_head[:, 0].min() + on_head[:, 0].max()) / 2, on_head[:, 1].mean()
        return from_cxcywh(np.array([[x, y + 0.03 * height, FACE_SHAPE * height, height]]))[0]
    if all(name in keypoints for name in SHOULDERS):  # seen from behind
        left, right = (keypoints[name] for name in SHOULDERS)
        (x, neck), width = (left + right) / 2, np.linalg.norm(left - right)
        room = neck - body[1]
        if 0.5 * width < room < 1.1 * width:  # the head is the top of the box: no arm is raised
            x = (x + on_head[:, 0].mean()) / 2 if len(on_head) else x
            height = 0.7 * room
            return from_cxcywh(np.array([[x, body[1] + room / 2, FACE_SHAPE * height, height]]))[0]
    return np.full(4, np.nan)


def with_bodies(faces: Boxes, found: People) -> People:
    """The faces, each with its body if that was found; then those who show no face."""
    fit = _fit(faces, found.bodies)
    pairs = match(fit * found.confidences, above=0.05)
    bodies = np.full_like(faces, np.nan)
    bodies[list(pairs)] = found.bodies[list(pairs.values())]

    unclaimed = ~np.isin(np.arange(len(found)), list(pairs.values()))
    repeats = (fit > 0.3).any(axis=0)
    hidden = found.bodies[unclaimed & ~repeats & (found.confidences > SURE)]
    heads = np.vstack([faces, np.full_like(hidden, np.nan)])
    facing = np.append(np.ones(len(faces)), np.zeros(len(hidden)))
    return People(heads, np.vstack([bodies, hidden]), facing, np.ones(len(heads)))


def _fit(faces: Boxes, bodies: Boxes) -> NDArray[np.float64]:
    """(faces, bodies): 1 for a face in the middle of the top of a body that suits its size."""
    height = sides(faces)[:, 1:]
    inside = overlap(faces, bodies) / areas(faces)[:, None]
    below_top = (faces[:, 1:2] - bodies[:, 1]) / height - 0.25
    off_centre = (centres(faces)[:, :1] - centres(bodies)[:, 0]) / sides(bodies)[:, 0]
    too_tall = np.log(sides(bodies)[:, 1] / height / 9).clip(min=0)
    too_wide = np.log(sides(bodies)[:, 0] / height / 4).clip(min=0)
    misfit = 0.8 * abs(below_top) + 3 * off_centre**2 + 4 * too_tall + 2 * too_wide
    return (inside > 0.7) * np.exp(-misfit)
