"""What `ipd` says of a photo."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ipd_cli.boxes import Boxes, Flags, Scores, Size, as_boxes
from ipd_cli.choices import Kind
from ipd_cli.model.calibration import Calibration, sigmoid


@dataclass(frozen=True)
class Person:
    box: tuple[float, float, float, float]  # x1, y1, x2, y2 in pixels of the upright photo
    score: float  # the chance that this person is important
    important: bool  # the lead, or one of a leading pair
    index: int  # among the boxes as they were given or found


@dataclass(frozen=True)
class Prediction:
    width: int
    height: int
    kind: Kind
    has_subject: bool
    confidence: float | None  # the chance that somebody stands out
    people: tuple[Person, ...]  # most important first, even when nobody stands out

    @classmethod
    def of(
        cls, size: Size, kind: Kind, boxes: Boxes, logits: Scores, calibration: Calibration
    ) -> Self:
        verdict = calibration.verdict(logits)
        people = tuple(
            Person(tuple(boxes[i].tolist()), round(sigmoid(logits[i]), 4), rank < verdict.leads, i)
            for rank, i in enumerate(np.argsort(-logits, kind="stable").tolist())
        )
        confidence = None if verdict.confidence is None else round(verdict.confidence, 4)
        return cls(*size, kind, verdict.leads > 0, confidence, people)

    def with_leads(self, important: Flags) -> Self:
        """Corrected, and so without doubt, by a flag for each of `people`."""
        people = [
            replace(person, important=flag, score=float(flag))
            for person, flag in zip(self.people, important.tolist(), strict=True)
        ]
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
        return vars(self) | {"people": [dict(vars(person)) for person in self.people]}
