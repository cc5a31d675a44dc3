from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from ipd_cli.errors import PhotoError
from ipd_cli.media.video import read_frames
from tests.helpers import blotches, write, write_video

FRAMES = [blotches(seed, (64, 48)) for seed in range(60)]


def frames_of(path):
    return list(read_frames(Path(path), every=0.01))


def difference(one, other):
    return np.abs(np.asarray(one, float) - np.asarray(other, float)).mean()


def test_frames_that_an_edit_list_hides_are_no_damage():
    frames = frames_of(write_video("cut.mp4", FRAMES, start=-4))
    assert (len(frames), frames[0].time) == (20, 0)
    assert difference(frames[0].image, FRAMES[40]) < 15


@pytest.mark.parametrize("name", ["a.mkv", "a.avi", "a.ts", "a.mov"])
def test_other_containers_start_at_zero(name):
    sound = "pcm_s16le" if name == "a.avi" else "aac"  # AVI cannot hold AAC's lead-in
    times = [frame.time for frame in frames_of(write_video(name, FRAMES[:20], sound=sound))]
    assert times == pytest.approx(np.arange(20) / 10, abs=0.002)


@pytest.mark.parametrize("name", ["a.mkv", "a.avi"])
def test_half_a_video_is_damaged(name):
    path = write_video(name, FRAMES)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(PhotoError, match="damaged after"):
        frames_of(path)


def test_pixels_come_out_square():
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(3, 2)

    assert frames_of(write_video("a.mp4", FRAMES[:2], prepare=widen))[0].image.size == (96, 48)


@pytest.mark.parametrize("degrees", [90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_frames_come_out_upright(degrees, mirrored):
    def turn(stream):
        stream.set_display_rotation(degrees, hflip=mirrored)

    expected = FRAMES[0].rotate(degrees, expand=True)
    expected = expected.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if mirrored else expected
    (frame,) = frames_of(write_video("a.mp4", FRAMES[:1], prepare=turn))
    assert difference(frame.image, expected) < 15


def test_a_playlist_that_passes_for_a_video_fetches_nothing(serve):
    site = serve({})
    write("a.mp4", f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{site.url}/a.ts\n#EXT-X-ENDLIST")
    with pytest.raises(PhotoError, match="not a video"):
        frames_of("a.mp4")
    assert not site.visits


@pytest.mark.parametrize(("name", "sound"), [("a.mp4", "aac"), ("a.mov", "pcm_s16le")])
def test_the_marked_video_is_h264_with_the_sound(ipd, name, sound):
    ipd("annotate", write_video(name, FRAMES[:10], sound=sound), "--size", 64, "--every", 5)
    with av.open(next(Path("annotated").glob("*.mp4"))) as file:
        assert [stream.codec_context.name for stream in file.streams] == ["h264", "aac"]
        assert file.streams.video[0].codec_context.pix_fmt == "yuv420p"
        tone = np.hstack([frame.to_ndarray()[0] for frame in file.decode(audio=0)])
        seconds = len(tone) / file.streams.audio[0].codec_context.rate
    assert seconds == pytest.approx(1, abs=0.06)
    assert abs(np.fft.rfft(tone)).argmax() / seconds == pytest.approx(440, abs=2)


def marked_sound(ipd, path):
    ipd("annotate", path, "--size", 64, "--every", 50)
    with av.open(f"annotated/{path}.mp4") as file:
        sound = np.hstack([frame.to_ndarray()[0] for frame in file.decode(audio=0)])
        return sound, file.streams.audio[0].codec_context.rate


def test_the_sound_of_joined_clips_goes_on_to_the_end(ipd):
    path = write_video("a.m2ts", FRAMES[:20], sound="aac")
    path.write_bytes(2 * path.read_bytes())
    sound, rate = marked_sound(ipd, path)
    assert len(sound) / rate == pytest.approx(4, abs=0.2)


def test_a_dropout_in_the_sound_stays_where_it_was(ipd):
    with (
        av.open(write_video("a.mkv", FRAMES[:30], sound="ac3")) as old,
        av.open("b.mkv", "w") as new,
    ):
        streams = [new.add_stream_from_template(stream) for stream in old.streams]
        for packet in old.demux():
            if packet.size and not (packet.stream.type == "audio" and 1000 < packet.pts < 2000):
                packet.stream = streams[packet.stream.index]
                new.mux(packet)
    sound, rate = marked_sound(ipd, "b.mkv")
    loud = [abs(sound[round(time * rate) :][:500]).max() > 0.05 for time in (0.8, 1.2, 1.8, 2.8)]
    assert loud == [True, False, False, True]
