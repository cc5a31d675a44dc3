import pytest

from ipd_cli.annotation.writers.video import prediction_at
from ipd_cli.inference.prediction import Person, Prediction


def moment(time, *lefts):
    people = tuple(Person((x, 0, x + 100, 100), 0.5, False, i) for i, x in enumerate(lefts))
    return time, Prediction(2000, 100, "faces", False, None, people)


@pytest.mark.parametrize(
    ("time", "lefts"), [(0, [0, 900]), (1.25, [10, 900]), (1.75, [500, 30]), (9, [500, 40])]
)
def test_boxes_glide_between_samples_and_strangers_stay_put(time, lefts):
    timeline = [moment(1, 0, 900), moment(2, 500, 40)]
    assert prediction_at(timeline, time).boxes[:, 0].tolist() == lefts
