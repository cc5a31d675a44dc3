"""Synthetic drawings in which importance is relational: the lead is the one the others face.

Size, colour and place are drawn alike for everybody, and a bystander often faces the viewer just
as the lead does, so neither a box nor a single figure gives the answer away.
"""

import colorsys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random

import numpy as np
from PIL import Image, ImageDraw

from ipd_cli.boxes import as_boxes
from ipd_cli.dataset.labels import Candidate, Label
from ipd_cli.media.image import as_jpeg

WIDTH, HEIGHT = 640, 360
SLOTS = 8
NOBODY_SHARE = 0.2
UNLABELLED_SHARE = 0.2
INK = (35, 30, 40)
type Colour = tuple[int, ...]


@dataclass(frozen=True)
class _Figure:
    x: float  # the centre of the head
    y: float
    radius: float
    facing: int  # -1 left, 0 the viewer, 1 right


def synthetic_photos(count: int, seed: int, folder: Path) -> Iterator[Candidate]:
    for number in range(count):
        folder.mkdir(exist_ok=True)
        random = Random(f"{seed}-{number}")
        figures, lead = _cast(random)
        name = f"synthetic-{number:04}.jpg"
        (folder / name).write_bytes(as_jpeg(_draw(figures, random)))
        heads = [(f.x - f.radius, f.y - f.radius, f.x + f.radius, f.y + f.radius) for f in figures]
        labelled = random.random() >= UNLABELLED_SHARE
        important = np.arange(len(figures)) == lead if labelled else None
        yield Candidate(name, folder / name, "synthetic", Label(as_boxes(heads).round(), important))


def _cast(random: Random) -> tuple[list[_Figure], int | None]:
    slots = sorted(random.sample(range(SLOTS), random.randint(4, 7)))
    lead = random.randrange(len(slots)) if random.random() >= NOBODY_SHARE else None
    if lead is None:
        facings = [random.choice((-1, 0, 1))] * len(slots)
    else:
        facings = [int(np.sign(lead - index)) for index in range(len(slots))]
        if apart := [index for index in range(len(slots)) if abs(index - lead) > 1]:
            facings[random.choice(apart)] = 0
    figures = []
    for slot, facing in zip(slots, facings, strict=True):
        x = (slot + 0.5) * WIDTH / SLOTS + random.uniform(-6, 6)
        y = random.uniform(0.25, 0.5) * HEIGHT
        figures.append(_Figure(x, y, random.uniform(18, 27), facing))
    return figures, lead


def _draw(figures: list[_Figure], random: Random) -> Image.Image:
    def colour(lightness: float) -> Colour:
        return tuple(round(255 * c) for c in colorsys.hls_to_rgb(random.random(), lightness, 0.45))

    image = Image.new("RGB", (WIDTH, HEIGHT), colour(0.88))
    canvas = ImageDraw.Draw(image)
    canvas.rectangle((0, random.uniform(0.5, 0.65) * HEIGHT, WIDTH, HEIGHT), colour(0.75))
    for figure in figures:
        _draw_figure(canvas, figure, colour(0.7), colour(0.45))
    return image


def _draw_figure(canvas: ImageDraw.ImageDraw, figure: _Figure, skin: Colour, shirt: Colour) -> None:
    def at(*points: tuple[float, float]) -> list[tuple[float, float]]:
        """From head radii, with x counted the way that the figure faces, to pixels."""
        ahead = figure.radius * (figure.facing or 1)
        return [(figure.x + x * ahead, figure.y + y * figure.radius) for x, y in points]

    limb = round(figure.radius / 3)
    canvas.line(at((-0.5, 5.8), (-0.3, 3.5), (0.3, 3.5), (0.5, 5.8)), INK, limb)
    canvas.polygon(at((-0.6, 1), (0.6, 1), (0.8, 3.8), (-0.8, 3.8)), shirt)
    canvas.circle((figure.x, figure.y), figure.radius, INK if figure.facing else skin, INK, 2)
    if figure.facing:
        canvas.circle(at((0.28, 0.15))[0], 0.75 * figure.radius, skin)
        canvas.line(at((0, 1.6), (1.7, 1.4)), INK, limb)
    else:
        canvas.line(at((-0.4, 0.4), (0, 0.55), (0.4, 0.4)), INK, 2)
        canvas.line(at((-1.1, 3.2), (-0.6, 1.2), (0.6, 1.2), (1.1, 3.2)), shirt, limb)
    for eye in at((0.55, -0.15)) if figure.facing else at((-0.38, -0.2), (0.38, -0.2)):
        canvas.circle(eye, 0.14 * figure.radius, INK)
