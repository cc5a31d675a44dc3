import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ipd_cli import Predictor
from ipd_cli.boxes import iou
from tests.helpers import STREET, TWO_MEN, sideways
from tests.test_docs import blocks

EMPTY = """
for size in (1, 1), (9, 900):
    found = session.run(None, {"photo": np.zeros((*size, 3), np.uint8)})
    assert [part.tolist() for part in found] == [[], [], 0, 0]
"""


def test_the_documented_example_needs_only_onnxruntime_and_pillow_and_agrees_with_ipd(ipd):
    assert "Non-commercial" in ipd("export-model", "--out", "ipd.onnx").err
    Path("site").mkdir()
    for name in ("onnxruntime", "numpy", "PIL"):
        folder = Path(find_spec(name).origin).parent
        for part in (folder, *folder.parent.glob("*.libs")):
            if not Path("site", part.name).exists():
                Path("site", part.name).symlink_to(part)
    (example,) = blocks("deploying.md", "python")
    result = "import json; print(json.dumps([boxes.tolist(), scores.tolist(), int(leads)]))"
    script = "\n".join(["import sys; sys.path.append('site')", example, EMPTY, result])

    for photo in (TWO_MEN, STREET):
        expected = Predictor()(sideways(Image.open(photo), "photo.jpg"))
        printed = subprocess.check_output([sys.executable, "-I", "-S", "-c", script], text=True)
        boxes, scores, leads = json.loads(printed.splitlines()[-1])
        assert leads == len(expected.leads)
        overlaps = iou(expected.boxes[:2], np.array(boxes))
        assert overlaps.max(axis=1).min() > 0.8
        own = [person.score for person in expected.people[:2]]
        assert np.array(scores)[overlaps.argmax(axis=1)] == pytest.approx(own, abs=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [("--out a.onnx --detector mtcnn", "cannot be exported"), ("--out a.jpg", "ends in .onnx")],
)
def test_what_cannot_be_exported_is_refused(ipd, options, message):
    assert message in ipd("export-model", *options.split(), code=2).err
