"""Box arithmetic. A box is x1, y1, x2, y2 in pixels of the upright photo."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ipd_cli.types import Kind

type Boxes = NDArray[np.float64]  # (people, 4)
type Flags = NDArray[np.bool_]  # (people,)
type Scores = NDArray[np.float64]  # (people,)
type Size = tuple[int, int]  # width, height
type Margins = tuple[float, float, float, float]  # left, up, right, down, in box sizes

CORNERS = ("x1", "y1", "x2", "y2")
MAX_PEOPLE = 2000
SIDEWAYS = (5, 6, 7, 8)  # the EXIF orientations that swap width and height

# POINT's exterior region: a person with their immediate surroundings.
EXTERIOR: dict[Kind, Margins] = {"faces": (2.5, 1.5, 2.5, 5.5), "bodies": (0.5, 0.5, 0.5, 0.5)}

# The overlap above which two boxes show the same person.
SAME_PERSON_IOU: dict[Kind, float] = {"faces": 0.3, "bodies": 0.5}


def as_boxes(values: ArrayLike) -> Boxes:
    return np.asarray(values, dtype=np.float64).reshape(-1, 4)


def sides(boxes: Boxes) -> NDArray[np.float64]:
    """The width and height of each box."""
    return boxes[:, 2:] - boxes[:, :2]


def areas(boxes: Boxes) -> NDArray[np.float64]:
    return sides(boxes).clip(min=0).prod(axis=1)


def centres(boxes: Boxes) -> NDArray[np.float64]:
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def clip(boxes: Boxes, size: Size) -> Boxes:
    return boxes.clip(0, np.tile(size, 2))


def rescale(boxes: Boxes, old: Size, new: Size) -> Boxes:
    """The same boxes on a resized photo. A size of (1, 1) stands for fractions of the photo."""
    return boxes * np.tile(new, 2) / np.tile(old, 2)


def grow(boxes: Boxes, margins: Margins) -> Boxes:
    """Move each edge outwards by a multiple of the box's own width or height."""
    return boxes + np.tile(sides(boxes), 2) * margins * (-1, -1, 1, 1)


def from_xywh(rects: Boxes) -> Boxes:
    return np.hstack([rects[:, :2], rects[:, :2] + rects[:, 2:]])


def to_xywh(boxes: Boxes) -> Boxes:
    return np.hstack([boxes[:, :2], sides(boxes)])


def from_cxcywh(rects: Boxes) -> Boxes:
    return np.hstack([rects[:, :2] - rects[:, 2:] / 2, rects[:, :2] + rects[:, 2:] / 2])


def to_cxcywh(boxes: Boxes) -> Boxes:
    return np.hstack([centres(boxes), sides(boxes)])


def turn_upright(boxes: Boxes, stored: Size, orientation: int) -> Boxes:
    """From the pixels as a file stores them to the photo that its EXIF orientation shows."""
    x1, y1, x2, y2 = boxes.T
    if orientation in (2, 3, 7, 8):
        x1, x2 = stored[0] - x2, stored[0] - x1
    if orientation in (3, 4, 6, 7):
        y1, y2 = stored[1] - y2, stored[1] - y1
    return np.column_stack((y1, x1, y2, x2) if orientation in SIDEWAYS else (x1, y1, x2, y2))


def convention_fault(
    boxes: Boxes, sizes: ArrayLike = np.inf, xywh: bool = False
) -> tuple[int, str] | None:
    """Which box shows that these are not in pixels, as corners or else `xywh`; and how it does.

    Another convention gives plausible boxes here and there, so they are judged together. `sizes`
    are those of their photos, where known.
    """
    if not len(boxes):
        return None
    sizes = np.asarray(sizes, np.float64)
    if boxes.max() < 2 <= sizes.min():
        return 0, "the boxes look like fractions of the photo; give them in pixels"
    if not xywh:
        odd = (sides(boxes) < 0).any(axis=1)
        fault = "the box ends before it starts, as if it were x, y, width, height; give its corners"
    else:
        edges = 1.01 * sizes
        fit_as_corners = (sides(boxes) > 0).all() and (boxes[:, 2:] <= edges).all()
        odd = fit_as_corners & (from_xywh(boxes)[:, 2:] > edges).any(axis=1)
        fault = "the box leaves the photo, as if it were x1, y1, x2, y2; give x, y, width, height"
    return (int(odd.argmax()), fault) if odd.mean() > 0.2 else None


def overlap(these: Boxes, those: Boxes) -> NDArray[np.float64]:
    """The area that each pair shares, as a (these, those) matrix."""
    top_left = np.maximum(these[:, None, :2], those[:, :2])
    bottom_right = np.minimum(these[:, None, 2:], those[:, 2:])
    return (bottom_right - top_left).clip(min=0).prod(axis=2)


def iou(these: Boxes, those: Boxes) -> NDArray[np.float64]:
    shared = overlap(these, those)
    return shared / (areas(these)[:, None] + areas(those) - shared).clip(min=1e-12)


def match(affinity: NDArray[np.float64], above: float) -> dict[int, int]:
    """Pair rows with columns one to one, best pairs first, where the affinity passes `above`."""
    rows, columns = np.nonzero(affinity > above)
    pairs: dict[int, int] = {}
    for best in np.argsort(-affinity[rows, columns], kind="stable"):
        row, column = int(rows[best]), int(columns[best])
        if row not in pairs and column not in pairs.values():
            pairs[row] = column
    return pairs
