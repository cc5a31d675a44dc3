from pathlib import Path

import pytest

from ipd_cli.dataset.sources import video
from ipd_cli.dataset.store import Skipped, read_dataset
from tests.helpers import blotches, write, write_video


def frames(every=1.0):
    return list(video.from_videos(Path("clips"), every, Path("frames")))


def with_player_at(x):
    image = blotches(0, (320, 180))
    image.paste("white", (x, 80, x + 10, 110))
    return image


def test_frames_are_sampled_by_time_and_still_ones_dropped(monkeypatch):
    write_video("clips/a.mp4", [with_player_at(10 + 4 * min(n, 20)) for n in range(50)])
    names = [frame.name for frame in frames(every=0.5)]
    assert names == [f"a.mp4/{time:010.3f}.jpg" for time in (0, 0.5, 1, 1.5, 2)]
    monkeypatch.setattr(video, "read_frames", lambda *_: pytest.fail("decoded twice"))
    assert [frame.name for frame in frames(every=0.5)] == names


def test_bad_videos_are_reported():
    write("clips/text.mp4", "hello")
    path = write_video("clips/half.avi", [blotches(seed) for seed in range(60)])
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    half, text = frames()
    assert "damaged after 2." in half.reason
    assert text == Skipped("text.mp4", "not a video that can be read")


def test_frames_of_a_video_share_a_split_and_need_enough_people(ipd, two_people_everywhere):
    rows = ["image,x,y"]
    for clip in range(3):
        write_video(f"clips/{clip}.mp4", [blotches(10 * clip + n // 10) for n in range(40)])
        rows += [f"{clip}.mp4/00000{second}.000.jpg,0.25,0.5" for second in range(3)]
    write("leads.csv", "\n".join(rows))
    build = (
        "build-dataset",
        "game",
        "--videos",
        "clips",
        "--labels",
        "leads.csv",
        "--people",
        "bodies",
    )
    counts = ipd(*build, "--json").json
    assert counts == {"labelled_train": 3, "unlabelled": 1, "val": 3, "test": 3, "skipped": 2}
    assert len({(r.name[0], r.split) for r in read_dataset(Path("datasets/game")).records}) == 3
    assert "fewer than 3 people" in ipd(*build, "--min-people", 3).err
