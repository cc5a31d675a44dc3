"""Where to crop: with the leads whole, other people in or out, and no cut through a joint."""

import math
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self, get_args

import numpy as np
from numpy.typing import NDArray

from ipd_cli.boxes import Boxes, Margins, Size, areas, centres, clip, grow, overlap, sides
from ipd_cli.errors import UsageError
from ipd_cli.types import Framing

if TYPE_CHECKING:
    from ipd_cli.inference.prediction import Prediction

type Rectangle = tuple[int, int, int, int]

HAIR: Margins = 0.25, 0.45, 0.25, 0.2  # from a face to its whole head
HEADROOM: Margins = 0.05, 0.15, 0.05, 0
# Where only one box is known
BODY_OF_FACE: Margins = 0.9, 0.4, 0.9, 6
FACE_OF_BODY: Margins = -0.3, -0.05, -0.3, -0.8
# What a framing shows, around the body or around the face
AROUND_BODY: Margins = 0.18, 0.08, 0.18, 0.14  # detected bodies often lack their feet
AROUND_FACE: dict[Framing, Margins] = {"portrait": (1.3, 0.9, 1.3, 2.9), "head": (0.7, 0.7, 0.7, 1)}
JOINTS = np.array([1.15, 3.2, 4.8, 6.7, 8.6])  # neck, elbows, hips, knees, ankles; in faces
SMALLEST = 0.2  # of the largest possible crop, so that a distant lead keeps some resolution
BOX_ERROR = 0.14  # of a body's side
SCALES = 1, 1.08, 1.16, 1.3
CONSIDERED = 40  # people, by rank
MAX_SIDE = 16_000  # pixels
LARGEST_TERM = 32  # 16x9 is a ratio, and 160x90 a size


@dataclass(frozen=True)
class Shape:
    """A --crop: a ratio, and perhaps exact pixels."""

    text: str
    folder: str
    ratio: float
    pixels: Size | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        number = r"\s*(\d*\.?\d+)\s*"
        written = text.lower().replace(",", ".").replace("\N{MULTIPLICATION SIGN}", "x")
        parts = re.fullmatch(f"{number}(?:([:x/]){number})?", written)
        width, height = (float(parts[1]), float(parts[3] or 1)) if parts else (0, 0)
        if not (parts and width and height):
            raise ValueError("write it as width:height, such as 4:5, or in pixels, as 1080x1350")
        if not 0.01 <= width / height <= 100:
            raise ValueError("one side can be at most 100 times the other")
        pixels = None
        if parts[2] == "x" and max(width, height) > LARGEST_TERM:
            if max(width, height) > MAX_SIDE or width % 1 or height % 1:
                raise ValueError(f"each side should be whole pixels, at most {MAX_SIDE}")
            pixels = int(width), int(height)
        return cls(text, f"{width:g}x{height:g}", width / height, pixels)


class Cast(NamedTuple):
    """The people of a prediction, by rank. A box that is not known is guessed from the other."""

    faces: Boxes
    heads: Boxes
    bodies: Boxes  # with their heads
    scores: NDArray[np.float64]

    @classmethod
    def of(cls, prediction: Prediction, everybody: bool = False) -> Self:
        people = prediction.people if everybody else prediction.people[:CONSIDERED]
        boxes = prediction.boxes[: len(people)]
        if prediction.kind == "faces":
            faces, bodies = boxes, grow(boxes, BODY_OF_FACE)
        else:
            faces, bodies = grow(boxes, FACE_OF_BODY), boxes
        for rank, person in enumerate(people):
            faces[rank], bodies[rank] = person.face or faces[rank], person.body or bodies[rank]
        heads = grow(faces, HAIR)
        bodies = np.hstack([np.minimum(bodies, faces)[:, :2], np.maximum(bodies, faces)[:, 2:]])
        faces, heads, bodies = (clip(one, prediction.size) for one in (faces, heads, bodies))
        return cls(faces, heads, bodies, np.array([person.score for person in people]))


def largest_crop(size: Size, ratio: float) -> NDArray[np.float64]:
    return np.minimum(size, (size[1] * ratio, size[0] / ratio))


def leads_that_fit(prediction: Prediction, ratio: float) -> int:
    """Of how many leads a crop can hold the heads. The first always counts."""
    leads, heads = len(prediction.leads), Cast.of(prediction).heads
    room = largest_crop(prediction.size, ratio).round()
    while leads > 1 and (sides(_outwards(around(heads[:leads])))[0] > room).any():
        leads -= 1
    return leads


def crop_box(prediction: Prediction, ratio: float, framing: Framing = "wide") -> Rectangle:
    """The best of many crops near the ideal one. With no lead, the largest that suits the crowd."""
    if not (isinstance(ratio, int | float | np.number) and 0.01 <= ratio <= 100):
        raise UsageError(f"ratio should be a number such as 4 / 5, not {ratio!r}.")
    if framing not in get_args(Framing):
        raise UsageError(f"framing should be wide, body, portrait or head, not {framing!r}.")
    cast, leads, size = Cast.of(prediction), leads_that_fit(prediction, ratio), prediction.size
    if leads and framing != "wide":
        crops, costs = _close_crops(cast, leads, size, ratio, framing)
    else:
        crops, costs = _wide_crops(cast, leads, size, ratio)
    costs += 1000 * (1 - _shown(crops, cast.heads[:leads])).sum(axis=1)
    costs += 20 * (1 - _shown(crops, clip(grow(cast.heads[:leads], HEADROOM), size))).sum(axis=1)
    costs += _cuts(crops, cast.heads[leads:], 6) + _cuts(crops, cast.bodies[leads:], 1)
    costs += _joints_cut(crops, cast, leads, size)
    x1, y1, x2, y2 = crops[costs.argmin()].astype(int).tolist()
    return x1, y1, x2, y2


def focus(prediction: Prediction) -> tuple[float, float]:
    """As fractions: the middle of the leads' faces, or else of everybody's, by their scores."""
    x, y = _centre_of_interest(Cast.of(prediction), len(prediction.leads), prediction.size)
    return round(float(x) / prediction.width, 4), round(float(y) / prediction.height, 4)


def _centre_of_interest(cast: Cast, leads: int, size: Size) -> NDArray[np.float64]:
    if leads:
        return centres(around(cast.faces[:leads]))[0]
    if len(cast.faces):
        return np.average(centres(cast.faces), axis=0, weights=cast.scores + 1e-3)
    return np.array(size) / 2


def _wide_crops(
    cast: Cast, leads: int, size: Size, ratio: float
) -> tuple[Boxes, NDArray[np.float64]]:
    """The largest crop can move along one axis. Whoever may be the lead is worth keeping whole."""
    largest = largest_crop(size, ratio)
    x, y = _centre_of_interest(cast, leads, size)
    if leads:
        x = (x + 2 * centres(around(cast.bodies[:leads]))[0, 0]) / 3
    ideal = np.array([x, y + largest[1] / 6 * bool(len(cast.faces))])  # faces on the upper third
    corners = np.linspace(0, size - largest, 201)
    crops = _placed(np.vstack([ideal - largest / 2, corners]), largest, cast.heads[:leads], size)

    weights = cast.scores + (np.arange(len(cast.scores)) < leads) / 2 + 1e-3
    whole = _chance_whole(crops, cast.bodies, size) @ weights / max(weights.sum(), 1e-3)
    lost = (1 - _shown(crops, cast.bodies[:leads])).sum(axis=1)
    drift = (((centres(crops) - ideal) / largest) ** 2).sum(axis=1)
    return crops, 30 * (1 - whole) + 20 * lost + 6 * drift


def _chance_whole(crops: Boxes, bodies: Boxes, size: Size) -> NDArray[np.float64]:
    """(crops, people). A detected box may miss a hand or a foot, so room around it counts."""
    room = (crops[:, None] - bodies) * (-1, -1, 1, 1) / np.tile(sides(bodies), 2).clip(min=1)
    chances = (1 + np.tanh(room / BOX_ERROR)) / 2
    return np.where((crops == (0, 0, *size))[:, None], 1, chances).prod(axis=2)


def _close_crops(
    cast: Cast, leads: int, size: Size, ratio: float, framing: Framing
) -> tuple[Boxes, NDArray[np.float64]]:
    if framing == "body":
        wanted = np.vstack(
            [grow(cast.bodies[:leads], AROUND_BODY), grow(cast.heads[:leads], HEADROOM)]
        )
    else:
        wanted = grow(cast.faces[:leads], AROUND_FACE[framing])
    wanted, largest = around(clip(wanted, size)), largest_crop(size, ratio)
    scale = float(np.clip((sides(wanted)[0] / largest).max(), SMALLEST, 1))
    shifts = np.stack(np.meshgrid(*[np.linspace(-0.2, 0.2, 11)] * 2), axis=-1).reshape(-1, 2)

    crops, costs = [], []
    for zoom in np.unique(np.minimum(scale * np.array(SCALES), 1)):
        shape = zoom * largest
        spare = shape - sides(wanted)[0]  # of which most goes below, to keep the face high
        ideal = wanted[0, :2] - (
            spare[0] / 2,
            max(0, spare[1]) * (0.5 if framing == "body" else 0.3),
        )
        crops.append(_placed(ideal + shifts * shape, shape, cast.heads[:leads], size))
        drift = (((crops[-1][:, :2] - ideal) / shape) ** 2).sum(axis=1)
        costs.append(80 * drift + 6 * math.log(zoom / scale) ** 2)
    whole = cast.bodies[:leads] if framing == "body" else cast.heads[:leads]
    lost = (1 - _shown(np.vstack(crops), whole)).sum(axis=1)
    return np.vstack(crops), np.concatenate(costs) + 60 * lost


def _placed(
    corners: NDArray[np.float64], shape: NDArray[np.float64], heads: Boxes, size: Size
) -> Boxes:
    """Crops at these top left corners, moved to hold the heads and to stay in the photo."""
    shape = shape.round().clip(1, size)
    if len(heads):
        start, end = _outwards(around(heads)).reshape(2, 2)
        corners = corners.clip(*np.sort([end - shape, start], axis=0))
    corners = corners.round().clip(0, size - shape)
    return np.hstack([corners, corners + shape])


def _shown(crops: Boxes, boxes: Boxes) -> NDArray[np.float64]:
    """(crops, boxes): the share of each box that is inside."""
    return overlap(crops, boxes) / areas(boxes).clip(min=1e-9)


def _cuts(crops: Boxes, boxes: Boxes, weight: float) -> NDArray[np.float64]:
    """Somebody who is large in the crop is worth moving for; a speck in the crowd is not."""
    shown = _shown(crops, boxes)
    prominence = np.sqrt(areas(boxes) / areas(crops)[:, None]).clip(max=0.6)
    return weight * ((6 * np.minimum(shown, 1 - shown)).clip(max=1) * prominence).sum(axis=1)


def _joints_cut(crops: Boxes, cast: Cast, leads: int, size: Size) -> NDArray[np.float64]:
    """How near the lower edge comes to where a standing lead has a joint."""
    faces, feet, edges = cast.faces[:leads], cast.bodies[:leads, 3], crops[:, 3:]
    depths = (edges - faces[:, 1]) / sides(faces)[:, 1].clip(min=1)
    nearness = (1 - abs(depths[..., None] - JOINTS).min(axis=2) / 0.45).clip(min=0)
    return (nearness * (edges < np.minimum(feet, size[1]))).sum(axis=1)


def around(boxes: Boxes) -> Boxes:
    return np.hstack([boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)])[None]


def _outwards(boxes: Boxes) -> Boxes:
    return np.hstack([np.floor(boxes[:, :2]), np.ceil(boxes[:, 2:])])
