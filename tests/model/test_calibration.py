import numpy as np
import pytest

from ipd_cli.model.calibration import Calibration, SubjectCurve, Verdict

KNOWS_NOBODY = Calibration(SubjectCurve(slope=1, intercept=0), pair_gap=0.5)


@pytest.mark.parametrize(
    ("calibration", "logits", "verdict"),
    [
        (KNOWS_NOBODY, [], Verdict(0, 0)),
        (KNOWS_NOBODY, [-9], Verdict(1, 1)),
        (KNOWS_NOBODY, [-1, 0], Verdict(1, 0.5)),
        (KNOWS_NOBODY, [0, -5, -0.4], Verdict(2, 0.5)),
        (KNOWS_NOBODY, [-1000, -1000], Verdict(0, 0)),
        (Calibration(), [-9, -8], Verdict(1, None)),
        (Calibration(), [], Verdict(0, None)),
    ],
)
def test_verdicts(calibration, logits, verdict):
    assert calibration.verdict(np.array(logits, float)) == verdict
