"""Made-up predictions."""

from ipd_cli.inference.prediction import Person, Prediction
from ipd_cli.inference.tracking import Moment


def moment(time, scores, shot=0):
    """`scores` are by each person's left edge. Those above a half lead."""
    ranked = sorted(scores.items(), key=lambda item: -item[1])
    people = [Person((x, 300, x + 80, 500), s, s > 0.5, i) for i, (x, s) in enumerate(ranked)]
    confidence = min(1, sum(scores.values()))
    has_subject = any(person.important for person in people)
    return Moment(
        time, shot, Prediction(1280, 720, "bodies", has_subject, confidence, tuple(people))
    )
