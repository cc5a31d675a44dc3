"""What `ipd` says of a photo."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, Self

import numpy as np

from ipd_cli.boxes import Boxes, Flags, Size, as_boxes, rescale
from ipd_cli.errors import IpdError, PhotoError, UsageError
from ipd_cli.model.calibration import Verdict, sigmoid
from ipd_cli.model.people import People
from ipd_cli.render.crop import Rectangle, crop_box, focus
from ipd_cli.types import Framing, Kind

type Box = tuple[float, float, float, float]  # x1, y1, x2, y2 in pixels of the upright photo
BOXES = "box", "face", "body"


@dataclass(frozen=True)
class Person:
    box: Box  # of the prediction's kind; for faces, the head where the face is hidden
    score: float  # the chance that this person is important
    important: bool  # the lead, or one of a leading pair
    index: int  # among the boxes as they were given or found
    face: Box | None = None  # None where it is not seen or not known
    body: Box | None = None
    track: int | None = None  # in a video, the same for the same person within a shot
    # Scores near 0 or 1 tie once rounded, so metrics rank on this. It is not in the JSON.
    logit: float = field(default=math.nan, compare=False, repr=False)


@dataclass(frozen=True)
class Prediction:
    width: int
    height: int
    kind: Kind
    has_subject: bool
    confidence: float | None  # the chance that somebody stands out
    people: tuple[Person, ...]  # most important first, even when nobody stands out

    @classmethod
    def of(cls, size: Size, kind: Kind, found: People, verdict: Verdict) -> Self:
        people, boxes, faces = [], found.boxes(kind), found.faces
        for rank, index in enumerate(verdict.ranking):
            box, logit = tuple(boxes[index].tolist()), float(verdict.logits[index])
            score, is_lead = round(sigmoid(logit), 4), rank < verdict.leads
            face, body = _box_or_none(faces[index]), _box_or_none(found.bodies[index])
            people.append(Person(box, score, is_lead, index, face, body, logit=logit))
        confidence = None if verdict.confidence is None else round(verdict.confidence, 4)
        return cls(*size, kind, verdict.leads > 0, confidence, tuple(people))

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """The inverse of `as_dict`. It also takes a line of results.jsonl, once parsed."""
        try:
            if "error" in values:
                raise PhotoError(values["image"], values["error"])
            people = map(_person_from_dict, values["people"])
            keys = "width", "height", "kind", "has_subject", "confidence"
            return cls(**{key: values[key] for key in keys}, people=tuple(people))
        except (KeyError, TypeError) as error:
            raise IpdError(f"This is not the dictionary of a prediction ({error!r}).") from error

    def with_leads(self, important: Flags) -> Self:
        """Corrected, and so without doubt, by a flag for each of `people`."""
        pairs = zip(self.people, important.tolist(), strict=True)
        people = [replace(person, important=flag, score=float(flag)) for person, flag in pairs]
        people.sort(key=lambda person: -person.score)
        found = bool(important.any())
        return replace(self, has_subject=found, confidence=float(found), people=tuple(people))

    @property
    def size(self) -> Size:
        return self.width, self.height

    @property
    def boxes(self) -> Boxes:
        return as_boxes([person.box for person in self.people])

    @property
    def leads(self) -> tuple[Person, ...]:
        return tuple(person for person in self.people if person.important)

    @property
    def focus(self) -> tuple[float, float]:
        """x and y as fractions of the photo: the point that an image server should keep."""
        return focus(self)

    def crop_box(
        self, ratio: float, framing: Framing = "wide", size: Size | None = None
    ) -> Rectangle:
        """Where to crop, `ratio` times as wide as high. `size` is that of another copy."""
        return crop_box(self if size is None else self.resized(size), ratio, framing)

    def resized(self, size: Size) -> Self:
        """For a larger or smaller copy of the same photo."""
        if np.shape(size) != (2,) or not all(isinstance(n, Integral) and n > 0 for n in size):
            raise UsageError(f"size should be a width and a height in pixels, not {size!r}.")
        stretch = size[0] / size[1] * self.height / self.width
        if abs(math.log(stretch)) > 0.01 + 1 / min(*size, *self.size):
            sizes = "{} x {} is another shape than the prediction's {} x {}"
            raise PhotoError("The photo", sizes.format(*size, *self.size))

        def moved(person: Person) -> Person:
            boxes = {name: as_boxes(box) for name in BOXES if (box := getattr(person, name))}
            changes: dict[str, Any] = {
                n: _box_or_none(rescale(b, self.size, size)[0]) for n, b in boxes.items()
            }
            return replace(person, **changes)

        return replace(self, width=size[0], height=size[1], people=tuple(map(moved, self.people)))

    def as_dict(self) -> dict[str, Any]:
        keys = ["box", "score", "important", "index", "face", "body"]
        if any(person.track is not None for person in self.people):
            keys.append("track")
        people = [{key: getattr(person, key) for key in keys} for person in self.people]
        return vars(self) | {"people": people, "focus": self.focus}


def _box_or_none(corners: Boxes) -> Box | None:
    return None if np.isnan(corners).any() else tuple(corners.tolist())


def _person_from_dict(values: dict[str, Any]) -> Person:
    values = values | {key: tuple(values[key]) for key in BOXES if values.get(key) is not None}
    return Person(**values)
