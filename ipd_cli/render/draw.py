"""Drawing a prediction. The lead differs in light, weight and words, never in hue alone."""

from collections.abc import Sequence
from functools import cache
from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from ipd_cli.boxes import Boxes, Margins, as_boxes, grow, rescale
from ipd_cli.types import Kind

if TYPE_CHECKING:
    from ipd_cli.inference.prediction import Prediction

Colour = tuple[int, int, int]
Position = tuple[float, float]
Rectangle = tuple[float, float, float, float]

GOLD: Colour = (255, 196, 40)
WHITE: Colour = (255, 255, 255)
INK: Colour = (20, 20, 24)

SHADE = 0.4  # how much darker the photo is away from the lead
TAG_HEIGHT = 1.5  # of its letters' size
NUMBERED = 5  # the ranks that are written beside their people
FRAME: dict[Kind, Margins] = {"faces": (0.14, 0.14, 0.14, 0.1), "bodies": (0.02, 0.02, 0.02, 0.01)}
SPOTLIGHT: dict[Kind, Margins] = {"faces": (1.3, 0.8, 1.3, 4), "bodies": (0.2, 0.12, 0.2, 0.12)}


def draw_prediction(
    image: Image.Image, prediction: Prediction, light: Sequence[float] | None = None
) -> Image.Image:
    """A marked copy of the photo, which may have been resized since the prediction.

    `light` is each person's share of the spotlight, for fading it in a video.
    """
    leads, kind = range(len(prediction.leads)), prediction.kind
    boxes = rescale(prediction.boxes, prediction.size, image.size)
    picture = draw_people(image, boxes, leads, kind, NUMBERED if leads else 0, light)
    if not leads:
        words = "Nobody stands out" if prediction.people else f"No {kind} found"
        foot = image.width / 2, image.height - 14 * _unit(image)
        _tag(picture, words, foot, 20 * _unit(image), WHITE, INK)
    return picture


def draw_people(
    image: Image.Image,
    boxes: Boxes,
    leads: Sequence[int],
    kind: Kind,
    numbered: int = 0,
    light: Sequence[float] | None = None,
) -> Image.Image:
    """A copy with the boxes marked; the first `numbered` show their rank."""
    light = light or [index in leads for index in range(len(boxes))]
    picture = _spotlight(image, grow(boxes, SPOTLIGHT[kind]), light) if any(light) else image.copy()
    frames = grow(boxes, FRAME[kind]).clip(0, np.tile(image.size, 2) - 1).tolist()
    for index, frame in reversed(list(enumerate(frames))):
        if index not in leads:
            _mark_other(picture, frame, _unit(image), index + 1 if index < numbered else None)
    for index in leads:
        _mark_lead(picture, frames[index], _unit(image))
    return picture


def contact_sheet(rows: Sequence[Sequence[tuple[Image.Image, str]]], side: int) -> Image.Image:
    """Rows of captioned pictures, none of which is larger than `side`."""
    gap, caption = 8, 28
    heights = [max(picture.height for picture, _ in row) + caption + gap for row in rows]
    sheet = Image.new("RGB", (max(map(len, rows)) * (side + gap) + gap, sum(heights) + gap), INK)
    for row, bottom in zip(rows, accumulate(heights), strict=True):
        for column, (picture, words) in enumerate(row):
            middle = gap + column * (side + gap) + side // 2
            sheet.paste(picture, (middle - picture.width // 2, bottom - caption - picture.height))
            ImageDraw.Draw(sheet).text((middle, bottom - 8), words, WHITE, _font(15), "ms")
    return sheet


def _unit(image: Image.Image) -> float:
    """Every stroke and letter is a multiple of this."""
    return max(0.6, max(image.size) / 1000)


def _spotlight(image: Image.Image, regions: Boxes, light: Sequence[float]) -> Image.Image:
    """Dim all but the regions. The soft edge is blurred at a small size, where that is cheap."""
    scale = 120 / max(image.size)
    small = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    dimming = SHADE * min(1, sum(light))
    glow = Image.new("L", small)
    lit = zip(light, rescale(regions, image.size, small).tolist(), strict=True)
    for share, (x1, y1, x2, y2) in sorted(one for one in lit if one[0]):
        region, strength = (x1 - 4, y1 - 4, x2 + 4, y2 + 4), round(255 * SHADE * share / dimming)
        ImageDraw.Draw(glow).rounded_rectangle(region, (x2 - x1) / 3, strength)
    glow = glow.filter(ImageFilter.GaussianBlur(4.5))
    picture = image.point([round(value * (1 - dimming)) for value in range(256)] * 3)
    if part := glow.getbbox():
        x1, y1, x2, y2 = rescale(as_boxes(part), small, image.size)[0].round().astype(int).tolist()
        mask = glow.resize((max(1, x2 - x1), max(1, y2 - y1)), Image.Resampling.BILINEAR, part)
        picture.paste(image.crop((x1, y1, x1 + mask.width, y1 + mask.height)), (x1, y1), mask)
    return picture


def _mark_lead(picture: Image.Image, frame: Rectangle, unit: float) -> None:
    x1, y1, x2, y2 = frame
    for colour, half in ((INK, 3.5 * unit), (GOLD, 2.5 * unit)):  # the dark rim shows on any ground
        outer = x1 - half, y1 - half, x2 + half, y2 + half
        _rounded(picture, outer, 5 * unit + half, colour, stroke=2 * half)
    letters = 21 * unit
    above, below = y1 - 6 * unit, y2 + 6 * unit + TAG_HEIGHT * letters
    fits_below = above < TAG_HEIGHT * letters and below < picture.height
    _tag(picture, "Lead", ((x1 + x2) / 2, below if fits_below else above), letters, INK, GOLD)


def _mark_other(picture: Image.Image, frame: Rectangle, unit: float, rank: int | None) -> None:
    x1, y1, x2, y2 = map(round, frame)
    arm = round(min(min(x2 - x1, y2 - y1) / 4, 22 * unit))
    canvas = ImageDraw.Draw(picture)
    stroke = max(1, round(1.8 * unit))
    rim = stroke + 2 * max(1, round(1.2 * unit))  # which shows on a bright ground
    for colour, width in ((INK, rim), (WHITE, stroke)):
        for x, across in ((x1, arm), (x2, -arm)):
            for y, down in ((y1, arm), (y2, -arm)):
                canvas.line([(x + across, y), (x, y), (x, y + down)], colour, width)
    if rank:
        _tag(picture, str(rank), ((x1 + x2) / 2, y1 - 2 * unit), max(10, 13 * unit), WHITE, INK)


def _tag(
    picture: Image.Image, words: str, foot: Position, letters: float, colour: Colour, ground: Colour
) -> None:
    """Words on a pill that stands on the point `foot`, moved as needed to stay in the picture."""
    font, height = _font(round(letters)), TAG_HEIGHT * letters
    width = max(height, font.getlength(words) + 0.9 * letters)
    left = max(0, min(foot[0] - width / 2, picture.width - width))
    top = max(0, foot[1] - height)
    _rounded(picture, (left, top, left + width, top + height), height / 2, ground)
    baseline = left + width / 2, top + height / 2 + 0.35 * letters
    ImageDraw.Draw(picture).text(baseline, words, colour, font, "ms", stroke_width=letters / 45)


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def _rounded(
    picture: Image.Image, box: Rectangle, radius: float, colour: Colour, stroke: float = 0
) -> None:
    """A rounded rectangle, filled or outlined. Pillow's edges are jagged unless drawn larger."""
    zoom = 3
    left, top, right, bottom = map(round, box)
    mask = Image.new("L", (zoom * (right - left), zoom * (bottom - top)))
    whole = 0, 0, mask.width - 1, mask.height - 1
    fill = None if stroke else 255
    ImageDraw.Draw(mask).rounded_rectangle(whole, zoom * radius, fill, 255, round(zoom * stroke))
    picture.paste(colour, (left, top), mask.reduce(zoom))
