"""Augmentation: random views of a photo, with its people and labels brought along."""

import math
from dataclasses import dataclass, replace
from random import Random

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

from ipd_cli.boxes import Boxes, Scores, Size, areas, as_boxes, clip, rescale, sides
from ipd_cli.dataset.store import Record
from ipd_cli.model.people import People

SMALLEST_HEAD = 28  # pixels high, to be zoomed in on
CLOSE_UP = 0.3  # a head that is so much of a view's shorter side makes it a portrait of that person


@dataclass(frozen=True, eq=False)
class Example:
    record: Record
    people: People
    importance: Scores | None = None  # each person's chance to be a lead


@dataclass(frozen=True, eq=False)
class View:
    size: Size
    people: People
    importance: Scores | None  # None too where the view may have changed who leads


def random_view(example: Example, shape: float, random: Random) -> tuple[Image.Image, View]:
    """Mostly the whole scene. Otherwise one person, up to a head shot, or any small part.

    Those two have this `shape`: their width over their height.
    """
    image = example.record.open().image
    people = example.people.map_boxes(lambda boxes: rescale(boxes, example.record.size, image.size))
    importance, choice = example.importance, random.random()
    heights = np.nan_to_num(sides(people.heads)[:, 1])
    if choice < (0.5 if len(people) == 1 else 0.1) and (heights >= SMALLEST_HEAD).any():
        weights = heights**2 * (heights >= SMALLEST_HEAD)
        person = random.choices(range(len(people)), weights.tolist())[0]
        window = _around_head(people.heads[person], image.size, shape, random)
        is_portrait = heights[person] > CLOSE_UP * sides(window).min()
        is_alone = _shown(people.heads, window).sum() < 1.3
        importance = np.eye(len(people))[person] if is_portrait and is_alone else None
    elif choice > 0.92:
        window = _anywhere(image.size, random.uniform(0.2, 0.6), shape, random)
        importance = None
    else:
        window = _anywhere(image.size, random.uniform(0.85, 1), image.width / image.height, random)

    image, view = image.crop(tuple(window[0])), crop_view(people, importance, window)
    if random.random() < 0.5:
        image, view = ImageOps.mirror(image), mirror_view(view)
    for enhancer in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
        if random.random() < 0.4:
            image = enhancer(image).enhance(random.uniform(0.6, 1.35))
    return (image.convert("L").convert("RGB") if random.random() < 0.04 else image), view


def crop_view(people: People, importance: Scores | None, window: Boxes) -> View:
    """Somebody stays if half of their head shows or, without it, a third of their body."""
    has_head = _shown(people.heads, window) > 0.5
    stays = has_head | (_shown(people.bodies, window) > 1 / 3)
    beheaded = people.known("faces") & ~has_head
    heads = np.where(beheaded[:, None], np.nan, people.heads)
    bodies = np.where(_shown(people.bodies, window)[:, None] > 0, people.bodies, np.nan)
    people = People(heads, bodies, np.where(beheaded, 0, people.facing), people.confidences)

    if not stays.any():
        importance = np.zeros(len(people))
    elif importance is not None and (importance[beheaded | ~stays] > 0.5).any():
        importance = None
    width, height = sides(window)[0].astype(int).tolist()
    origin = np.tile(window[0, :2], 2)
    people = people[stays].map_boxes(lambda boxes: clip(boxes - origin, (width, height)))
    return View((width, height), people, None if importance is None else importance[stays])


def mirror_view(view: View) -> View:
    def mirror(boxes: Boxes) -> Boxes:
        x1, y1, x2, y2 = boxes.T
        return np.column_stack([view.size[0] - x2, y1, view.size[0] - x1, y2])

    return replace(view, people=view.people.map_boxes(mirror))


def _shown(boxes: Boxes, window: Boxes) -> Scores:
    """The share of each box that is in the window; 0 if it is not known."""
    inside = boxes.clip(np.tile(window[0, :2], 2), np.tile(window[0, 2:], 2))
    return np.nan_to_num(areas(inside) / areas(boxes))


def _anywhere(size: Size, scale: float, shape: float, random: Random) -> Boxes:
    height = scale * min(size[1], size[0] / shape)
    left, top = random.uniform(0, size[0] - shape * height), random.uniform(0, size[1] - height)
    return _window(left, top, shape * height, height, size)


def _around_head(head: Boxes, size: Size, shape: float, random: Random) -> Boxes:
    """From head and chest, to a face that fills the frame."""
    x1, y1, x2, y2 = head.tolist()
    room = math.exp(random.uniform(math.log(0.9), math.log(4)))
    height = room * max(y2 - y1, (x2 - x1) / shape)
    left = x1 - random.uniform(0.2, 0.8) * (shape * height - (x2 - x1))
    top = y1 - random.uniform(0.15, 0.65) * (height - (y2 - y1))
    return _window(left, top, shape * height, height, size)


def _window(left: float, top: float, width: float, height: float, size: Size) -> Boxes:
    """Whole pixels, at least one, inside the photo."""
    corners = np.floor([left, top]), np.ceil([left + width, top + height])
    return clip(as_boxes(np.concatenate(corners)), size)
