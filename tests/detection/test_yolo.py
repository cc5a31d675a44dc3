import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

from ipd_cli.detection import load_detector
from ipd_cli.errors import IpdError
from ipd_cli.media.image import open_photo
from tests.helpers import STREET, TWO_MEN, with_ultralytics, write

# An untrained network that sees a car in every cell of one grid, and a person in those of another.
TINY = """
import sys, torch
from ultralytics.nn.tasks import DetectionModel
torch.manual_seed(0)
model = DetectionModel("yolo11n.yaml", nc=2, verbose=False)
model.names = {0: "car", 1: "person"}
model.model[-1].cv3[-1][-1].bias.data[1] = 5
model.model[-1].cv3[0][-1].bias.data[0] = 9
torch.save({"model": model, "train_args": {"task": "detect"}}, sys.argv[1])
"""
AFTER_ULTRALYTICS = """
import ultralytics.utils.checks
ultralytics.utils.checks.check_requirements = lambda *_, **__: print("pip")
from ipd_cli import IpdError, Predictor
for detector, photo in (("trap.pt", __import__("sys").argv[1]), ("bundled", "bad.jpg")):
    try:
        Predictor(people="bodies", detector=detector)(photo)
    except IpdError as error:
        print(error)
"""


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    path = tmp_path_factory.mktemp("yolo") / "tiny.pt"
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(path.parent)
        with_ultralytics(TINY, path)
    return path


@pytest.fixture(autouse=True)
def only_a_local_proxy(serve, monkeypatch):
    """Whatever any process asks of the network arrives here instead."""
    proxy = serve({})
    for name in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(name, proxy.url)
    monkeypatch.setenv("no_proxy", "")
    return proxy


def test_people_are_found_from_any_path_and_thread(weights, only_a_local_proxy, capfd):
    Path("O'Brien").mkdir()
    detector = load_detector(shutil.copy(weights, "O'Brien/yolov5s.pt"), "bodies")
    photos = [open_photo(path) for path in (STREET, TWO_MEN)] * 3
    with ThreadPoolExecutor(4) as threads:
        found = list(threads.map(lambda photo: detector([photo])[0].bodies, photos))
    assert [people.max(axis=0)[2:].tolist() for people in found] == [[810, 1080], [1280, 720]] * 3
    assert (found[0][:, 2] - found[0][:, 0]).min() > 300  # the cars are smaller
    assert "ultralytics" not in sys.modules
    assert not only_a_local_proxy.visits
    assert capfd.readouterr() == ("", "")


def test_a_model_without_the_class_is_refused(weights):
    with pytest.raises(IpdError, match="no class named face"):
        load_detector(str(weights), "faces")


def test_a_program_that_imported_ultralytics_first_runs_no_checkpoint_and_no_pip():
    class Trap:
        def __reduce__(self):
            return Path.touch, (Path("ran").resolve(),)

    torch.save({"model": Trap()}, "trap.pt")
    write("bad.jpg", "not a photo")
    trap, photo = with_ultralytics(AFTER_ULTRALYTICS, STREET).splitlines()[-2:]
    assert "not a YOLO checkpoint" in trap
    assert photo == "bad.jpg: not a photo in a known format."
    assert not Path("ran").exists()


def test_a_failed_download_names_the_alternatives():
    with pytest.raises(
        IpdError, match=r"Could not download yolo11s\.pt.*weights file.*hf:facebook"
    ):
        load_detector("yolo11s", "bodies")
