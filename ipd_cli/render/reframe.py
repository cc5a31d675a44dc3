"""A camera that follows the lead through a video, as in AutoFlip (Frey and Sun, 2020).

It holds still for as long as one place suits every ranked frame, pans from each hold to the next,
and jumps only at a cut.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ipd_cli.boxes import grow, sides
from ipd_cli.render.crop import Cast, Rectangle, around, largest_crop, leads_that_fit

if TYPE_CHECKING:
    from ipd_cli.inference.tracking import Moment

type Corner = NDArray[np.float64]  # the top left of a crop, in pixels

PAN = 1.2  # seconds
SLACK = 0.22  # of the crop's side: how far a lead may be from their ideal place
SLACK_WITHOUT_LEAD = 0.5
LEAST_SLACK = 0.06  # for a lead who fills the crop, whose box is never quite still
ELBOW_ROOM = 0.1, 0.05, 0.1, 0


@dataclass
class Hold:
    """A stretch of time in which any corner from `least` to `most` would do."""

    start: float
    least: Corner
    most: Corner
    total: Corner  # of the ideal corners
    count: int = 1

    @property
    def corner(self) -> Corner:
        return (self.total / self.count).clip(self.least, self.most)


class Camera:
    def __init__(self, moments: Iterable[Moment], ratio: float) -> None:
        self.shots: list[list[Hold]] = []
        for _, shot in groupby(moments, lambda moment: moment.shot):
            self.shots.append(list(self._holds(shot, ratio)))

    def _holds(self, shot: Iterable[Moment], ratio: float) -> Iterator[Hold]:
        hold, before = None, 0.0
        for moment in shot:
            self.shape = largest_crop(moment.prediction.size, ratio).round().clip(min=1)
            ideal, least, most = _allowed(moment, ratio, self.shape)
            if hold and (least <= hold.most).all() and (most >= hold.least).all():
                hold.least, hold.most = np.maximum(hold.least, least), np.minimum(hold.most, most)
                hold.total, hold.count = hold.total + ideal, hold.count + 1
            else:
                yield (
                    hold := Hold(
                        (before + moment.time) / 2 if hold else moment.time, least, most, ideal
                    )
                )
            before = moment.time

    def __call__(self, time: float) -> Rectangle:
        shot = bisect_right(self.shots, time, key=lambda holds: holds[0].start)
        holds = self.shots[max(0, shot - 1)]
        # Pans that overlap add up, so a lead who keeps running is followed at an even speed.
        first = max(1, bisect_right(holds, time - PAN / 2, key=lambda hold: hold.start))
        last = bisect_right(holds, time + PAN / 2, key=lambda hold: hold.start)
        corner = holds[first - 1].corner
        for before, hold in zip(holds[first - 1 :], holds[first:last], strict=False):
            done = (time - hold.start) / PAN + 0.5
            corner = corner + done**2 * (3 - 2 * done) * (hold.corner - before.corner)
        x1, y1, x2, y2 = (
            np.hstack([corner.round(), corner.round() + self.shape]).astype(int).tolist()
        )
        return x1, y1, x2, y2


def _allowed(moment: Moment, ratio: float, shape: Corner) -> tuple[Corner, Corner, Corner]:
    """The ideal corner, and the least and greatest that keep the leads in view."""
    prediction = moment.prediction
    ideal = np.array(prediction.crop_box(ratio)[:2], float)
    back = forth = SLACK_WITHOUT_LEAD * shape
    if leads := leads_that_fit(prediction, ratio):
        subject = grow(around(Cast.of(prediction).bodies[:leads]), ELBOW_ROOM)
        if sides(subject)[0, 0] < shape[0]:  # others come and go too quickly to frame them too
            ideal[0] = (subject[0, 0] + subject[0, 2] - shape[0]) / 2
        limits = LEAST_SLACK * shape, SLACK * shape
        back = (ideal + shape - subject[0, 2:]).clip(*limits)
        forth = (subject[0, :2] - ideal).clip(*limits)
    room = prediction.size - shape
    return ideal.clip(0, room), (ideal - back).clip(0, room), (ideal + forth).clip(0, room)
