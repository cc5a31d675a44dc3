from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from ipd_cli.annotation.writers.video import glided
from ipd_cli.inference.tracking import steadied
from ipd_cli.media.video import read_frames
from tests.helpers import STREET, TWO_MEN, blotches, write_video
from tests.people import moment


@pytest.mark.parametrize(("time", "lefts"), [(1, [0, 900]), (1.125, [10, 900]), (1.375, [30, 500])])
def test_boxes_glide_along_their_tracks_and_strangers_stay_put(time, lefts):
    moments = steadied([moment(1, {0: 0.9, 900: 0.1}), moment(1.5, {40: 0.9, 500: 0.1})])
    assert glided(*moments, time)[0].boxes[:, 0].tolist() == lefts


def test_the_light_fades_when_the_lead_goes():
    moments = list(steadied([moment(0, {0: 0.9}), moment(2, {0: 0.1})]))
    light = [glided(*moments, time)[1][0] for time in np.linspace(0, 2, 5)]
    assert light == pytest.approx([1, 0.75, 0.5, 0.25, 0])


def test_a_cut_is_ranked_at_once_and_a_flash_is_no_cut():
    frames = [blotches(0)] * 7 + [blotches(1)] * 12
    frames[2] = frames[13] = frames[14] = Image.new("RGB", frames[0].size, "white")
    found = read_frames(write_video("a.mp4", frames), 0.5, by_shot=True)
    assert [(round(f.time, 1), f.shot) for f in found] == [
        (0, 0),
        (0.5, 0),
        (0.7, 1),
        (1, 1),
        (1.5, 1),
    ]


def test_a_crop_of_a_video_has_its_shape_and_sound_and_tracks_end_at_a_cut(ipd):
    shots = [Image.open(photo).resize((320, 180)) for photo in (TWO_MEN, STREET)]
    write_video("a.mp4", [shots[0]] * 10 + [shots[1]] * 5, sound="aac")
    lines = ipd("annotate", "a.mp4", "--crop=9:16", "--crop=64x48", "--no-draw", "--json").lines
    first, second, third = ({person["track"] for person in line["people"]} for line in lines)
    assert first == second
    assert not first & third
    for folder, size in (("9x16", (100, 180)), ("64x48", (64, 48))):
        path = Path("annotated/crops", folder, "a.mp4")
        assert [frame.image.size for frame in read_frames(path)] == [size] * 15
        with av.open(path) as file:
            assert file.streams.audio
