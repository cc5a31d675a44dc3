import numpy as np
from PIL import Image

from ipd_cli.render.draw import GOLD


def test_counts_and_pictures(ipd, demo):
    outcome = ipd("info", demo.folder, "--out", "info")
    val = demo.labelled("val")
    people, nobody = sum(len(r.boxes) for r in val), sum(not r.has_lead for r in val)
    assert "synthetic" in outcome.out
    assert f"val {len(val)} {people} {nobody}" in " ".join(outcome.out.split())
    assert Image.open("info/people-per-photo.png").width > 600
    sheet = np.asarray(Image.open("info/contact-sheet.jpg"), dtype=int)
    assert (abs(sheet - GOLD).max(axis=2) < 30).sum() > 1000  # leads are marked
