"""From a prediction for each ranked frame of a video to tracks, and to a lead who does not flicker.

Ranked frames are half a second apart, too far for the trackers that match boxes by overlap.
"""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, groupby
from typing import NamedTuple

import numpy as np

from ipd_cli.boxes import Boxes, as_boxes, centres, match, sides
from ipd_cli.inference.prediction import BOXES, Person, Prediction
from ipd_cli.render.crop import Cast

type Answer = frozenset[int | None]  # the tracks that lead

PATIENCE = 1.1  # seconds for which somebody may go unseen and keep their track
REACH = 0.9  # of their height: how far somebody may be from where they were expected
RADIUS = 1.6  # seconds of evidence on each side of a frame
MARGIN = 0.12  # by which another answer must be likelier, to take over


@dataclass(frozen=True)
class Moment:
    time: float
    shot: int
    prediction: Prediction


def steadied(moments: Iterable[Moment]) -> Iterator[Moment]:
    """One for each, in order and RADIUS later. Leads come first, whatever their scores."""
    numbers = count()
    for _, shot in groupby(moments, lambda moment: moment.shot):
        answer = None
        for moment, nearby in _windows(_tracked(shot, numbers)):
            people = [*moment.prediction.people, *_unseen(moment, nearby, answer or frozenset())]
            weights = [1 - abs(other.time - moment.time) / (RADIUS + 0.5) for other in nearby]
            answer = _lasting_answer(nearby, weights, people, answer)
            yield replace(moment, prediction=_smoothed(moment, nearby, weights, people, answer))


class _Track(NamedTuple):
    time: float
    body: Boxes
    speed: Boxes  # of its corners, per second


def _tracked(shot: Iterable[Moment], numbers: Iterator[int]) -> Iterator[Moment]:
    tracks: dict[int, _Track] = {}
    before = -np.inf
    for moment in shot:
        time, prediction = moment.time, moment.prediction
        tracks = {n: t for n, t in tracks.items() if t.time == before or time - t.time <= PATIENCE}
        bodies, before = Cast.of(prediction, everybody=True).bodies, time
        expected = as_boxes(
            [t.body + t.speed * min(time - t.time, PATIENCE) for t in tracks.values()]
        )
        known, pairs = list(tracks), _same_people(bodies, expected)
        people = []
        for rank, (person, body) in enumerate(zip(prediction.people, bodies, strict=True)):
            number, speed = known[pairs[rank]] if rank in pairs else next(numbers), np.zeros(4)
            if last := tracks.get(number):
                shift = centres(as_boxes(body - last.body))[0] / max(time - last.time, 0.25)
                speed = np.tile(shift, 2) / 2  # people turn, so only half is expected to go on
            tracks[number] = _Track(time, body, speed)
            people.append(replace(person, track=number))
        yield replace(moment, prediction=replace(prediction, people=tuple(people)))


def _same_people(bodies: Boxes, expected: Boxes) -> dict[int, int]:
    """The nearest in place and size, once the camera's own movement is taken out."""
    heights, expected_heights = (sides(one)[:, 1].clip(min=1) for one in (bodies, expected))
    shifts = centres(bodies)[:, None] - centres(expected)
    scale = np.sqrt(heights[:, None] * expected_heights)
    resizing = abs(np.log(heights[:, None] / expected_heights))
    pairs: dict[int, int] = {}
    for _ in range(2):
        pan = np.median(shifts[list(pairs), list(pairs.values())], axis=0) if len(pairs) > 2 else 0
        distances = np.linalg.norm((shifts - pan) * (1, 1.5), axis=2) / scale + resizing
        pairs = match(REACH - distances, above=0)
    return pairs


def _windows(shot: Iterable[Moment]) -> Iterator[tuple[Moment, list[Moment]]]:
    """Each moment, with all that are within RADIUS of it."""
    recent, waiting = deque[Moment](), deque[Moment]()

    def next_window() -> tuple[Moment, list[Moment]]:
        moment = waiting.popleft()
        while recent[0].time < moment.time - RADIUS:
            recent.popleft()
        return moment, list(recent)

    for moment in shot:
        while waiting and moment.time > waiting[0].time + RADIUS:
            yield next_window()
        recent.append(moment)
        waiting.append(moment)
    while waiting:
        yield next_window()


def _unseen(moment: Moment, nearby: Sequence[Moment], leads: Answer) -> Iterator[Person]:
    """Leads whom the detector misses here, between their places before and after."""
    people = moment.prediction.people
    for index, track in enumerate(leads - {person.track for person in people}, len(people)):
        seen = [(m.time, p) for m in nearby for p in m.prediction.people if p.track == track]
        earlier, later = ([s for s in seen if (s[0] < moment.time) == b] for b in (True, False))
        if earlier and later:
            (start, first), (end, second) = earlier[-1], later[0]
            yield replace(
                between(first, second, (moment.time - start) / (end - start)), index=index
            )


def between(first: Person, second: Person, share: float) -> Person:
    """The first, with their boxes moved so far towards those of the second."""
    moved = {}
    for name in BOXES:
        if (here := getattr(first, name)) and (there := getattr(second, name)):
            moved[name] = tuple(
                (1 - share) * a + share * b for a, b in zip(here, there, strict=True)
            )
    return replace(first, **moved)  # type: ignore[arg-type]


def _lasting_answer(
    nearby: Sequence[Moment], weights: list[float], people: list[Person], current: Answer | None
) -> Answer:
    evidence: dict[Answer, float] = Counter()  # type: ignore[assignment]
    for moment, weight in zip(nearby, weights, strict=True):
        for answer, chance in _chances(moment.prediction).items():
            evidence[answer] += chance * weight / sum(weights)
    present = {person.track for person in people}
    possible = [answer for answer in evidence if answer <= present]
    best = max(possible, key=evidence.__getitem__)
    if current in possible and evidence[best] < evidence[current] + MARGIN:
        return current
    return best


def _chances(prediction: Prediction) -> dict[Answer, float]:
    """Of nobody, of each person alone, and of the pair if the frame's own verdict names one."""
    confidence = prediction.has_subject if prediction.confidence is None else prediction.confidence
    chances: dict[Answer, float] = {frozenset(): 1 - confidence}
    together = prediction.leads[-1].score if len(prediction.leads) > 1 else 0
    for person in prediction.people:
        chances[frozenset([person.track])] = person.score - together * person.important
    if together:
        chances[frozenset(lead.track for lead in prediction.leads)] = together
    return chances


def _smoothed(
    moment: Moment,
    nearby: Sequence[Moment],
    weights: list[float],
    people: list[Person],
    leads: Answer,
) -> Prediction:
    scores: dict[int | None, list[tuple[float, float]]] = {person.track: [] for person in people}
    for other, weight in zip(nearby, weights, strict=True):
        for person in other.prediction.people:
            scores.get(person.track, []).append((person.score, weight))
    people = [replace(p, score=_mean(scores[p.track]), important=p.track in leads) for p in people]
    people.sort(key=lambda person: (not person.important, -person.score))
    confidence = moment.prediction.confidence
    if confidence is not None:
        confidence = _mean(
            [(m.prediction.confidence or 0, w) for m, w in zip(nearby, weights, strict=True)]
        )
    return replace(
        moment.prediction, has_subject=bool(leads), confidence=confidence, people=tuple(people)
    )


def _mean(weighted: list[tuple[float, float]]) -> float:
    return round(sum(value * weight for value, weight in weighted) / sum(w for _, w in weighted), 4)
