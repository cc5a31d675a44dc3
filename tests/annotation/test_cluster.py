"""A local Ray cluster, in a process of its own."""

import subprocess
import sys
import time
from pathlib import Path

import psutil
from PIL import Image

from tests.helpers import STREET, TWO_MEN, save, shown_files, write, write_video

ANNOTATE = "annotate", "shoot", "--crop=1:1", "--xmp", "--json"


def test_it_stays_on_loopback_survives_a_killed_worker_and_gives_the_same_files(ipd, empty_cache):
    photos = [Image.open(photo).reduce(4) for photo in (TWO_MEN, STREET)]
    for number in range(26):
        save(photos[number % 2].rotate(number / 2), f"shoot/{number:02}.jpg")
    write("shoot/bad.jpg", "")
    write_video("shoot/clip.mp4", photos[:1] * 7)

    command = [sys.executable, "-m", "ipd_cli", *ANNOTATE, "--ray", "local", "--out", "many"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        while not list(Path("many").glob("*.jpg")):
            assert process.poll() is None
            time.sleep(0.05)
        family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(True)]
        workers = [one for one in family if "_Worker" in " ".join(one.cmdline())]
        addresses = {c.laddr.ip for one in family for c in one.net_connections("inet")}
        assert not any("dashboard.py" in " ".join(one.cmdline()) for one in family)
        assert workers
        for worker in workers:
            worker.kill()
        printed = process.communicate(timeout=300)[0]
    assert addresses <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    assert process.returncode == 1  # for the bad photo

    for entry in Path("cache/results").glob("*/*"):
        entry.unlink()
    assert printed == ipd(*ANNOTATE, "--out", "one", code=1).out
    many, one = (
        {path: data for path, data in shown_files(folder).items() if path.suffix != ".mp4"}
        for folder in ("many", "one")
    )
    assert many == one
    assert Path("many/crops/1x1/clip.mp4").is_file()


def test_without_ray_it_says_what_to_install(ipd, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert "pip install" in ipd("annotate", TWO_MEN, "--ray", "local", code=1).err
