"""What `ipd` says of a photo."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from ipd_cli.boxes import Boxes, Flags, Scores, Size, as_boxes
from ipd_cli.errors import IpdError, PhotoError
from ipd_cli.model.calibration import Verdict, sigmoid
from ipd_cli.types import Kind


@dataclass(frozen=True)
class Person:
    box: tuple[float, float, float, float]  # x1, y1, x2, y2 in pixels of the upright photo
    score: float  # the chance that this person is important
    important: bool  # the lead, or one of a leading pair
    index: int  # among the boxes as they were given or found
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
    def of(cls, size: Size, kind: Kind, boxes: Boxes, logits: Scores, verdict: Verdict) -> Self:
        people = []
        for rank, index in enumerate(np.argsort(-logits, kind="stable").tolist()):
            box, logit = tuple(boxes[index].tolist()), float(logits[index])
            people.append(Person(box, round(sigmoid(logit), 4), rank < verdict.leads, index, logit))
        confidence = None if verdict.confidence is None else round(verdict.confidence, 4)
        return cls(*size, kind, verdict.leads > 0, confidence, tuple(people))

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """The inverse of `as_dict`. It also takes a line of results.jsonl, once parsed."""
        try:
            if "error" in values:
                raise PhotoError(values["image"], values["error"])
            people = (Person(**one | {"box": tuple(one["box"])}) for one in values["people"])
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

    def as_dict(self) -> dict[str, Any]:
        keys = "box", "score", "important", "index"
        people = [{key: getattr(person, key) for key in keys} for person in self.people]
        return vars(self) | {"people": people}
