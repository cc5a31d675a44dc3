"""Reading and writing video: frames as a player shows them, in order, with their times."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

import av
import av.filter
import numpy as np
from av.container import InputContainer, OutputContainer
from av.video.reformatter import VideoReformatter
from PIL import Image

from ipd_cli.errors import PhotoError
from ipd_cli.media.colour import to_srgb

TICK = Fraction(1, 90_000)  # seconds
BT709 = 1
COLOURS: dict[str, Any] = {"dst_colorspace": "ITU709", "dst_color_range": "MPEG"}
BROWSER_SOUND = ("aac", "mp3")
SAMPLE_RATE = 48_000
CUT = 6  # the least mean difference between two frames, in percent, as FFmpeg's scdet measures it
FLASH = 3  # frames, at most


@dataclass(frozen=True)
class Frame:
    time: float  # seconds from the first
    image: Image.Image
    shot: int = 0  # counts the cuts before it, where they were looked for


@contextmanager
def _opened(path: Path) -> Iterator[tuple[InputContainer, Any]]:
    """The file and its video stream."""
    try:
        # A playlist can pass for a video, and would have FFmpeg fetch whatever it names.
        options = {"protocol_whitelist": "file"}
        file = av.open(str(path.absolute()), container_options=options)
    except av.FFmpegError as error:
        reason = "not a video that can be read" if path.exists() else "no such file"
        raise PhotoError(path, reason) from error
    with file:
        stream = file.streams.best("video")
        if stream is None or stream.codec_context is None:
            raise PhotoError(path, "not a video that can be read")
        yield file, stream


def read_frames(path: Path, every: float = 0, by_shot: bool = False) -> Iterator[Frame]:
    """The first frame of each `every` seconds, or else all; `by_shot`, also the first after a cut.

    Seeking lands on the wrong frame when the frame rate varies, so all frames are decoded.
    """
    with _opened(path) as (file, stream):
        last_interval, shot, decoded = -1, 0, _decode(path, file, stream)
        to_rgb = VideoReformatter()  # which keeps its tables from frame to frame
        frames = _with_cuts(decoded) if by_shot else ((*one, False) for one in decoded)
        for number, (time, frame, is_cut) in enumerate(frames):
            interval = math.floor(time / every + 1e-6) if every else number
            shot += is_cut
            if interval > last_interval or is_cut:
                last_interval = interval
                yield Frame(time, _as_shown(frame, stream.sample_aspect_ratio or 1, to_rgb), shot)


def _with_cuts(
    frames: Iterable[tuple[float, av.VideoFrame]],
) -> Iterator[tuple[float, av.VideoFrame, bool]]:
    """A cut changes the picture once. A flash changes it back, and a fast pan goes on."""
    graph, shrinker = av.filter.Graph(), VideoReformatter()
    source = graph.add_buffer(width=160, height=90, format="yuv420p", time_base=TICK)
    graph.link_nodes(source, graph.add("scdet"), graph.add("buffersink"))
    waiting = deque[tuple[float, av.VideoFrame]]()
    changes = deque([0.0] * FLASH, maxlen=2 * FLASH + 1)
    for item in chain(frames, [None] * FLASH):
        if item:
            waiting.append(item)
            graph.push(
                shrinker.reformat(item[1], 160, 90, "yuv420p", interpolation="FAST_BILINEAR")
            )
        changes.append(float(graph.pull().metadata["lavfi.scd.mafd"]) if item else 0)
        if len(changes) == changes.maxlen:
            yield *waiting.popleft(), changes[FLASH] > max(CUT, 2 * sorted(changes)[-2])


def _decode(path: Path, file: Any, stream: Any) -> Iterator[tuple[float, av.VideoFrame]]:
    """Like a player, this goes on past a glitch. To lose a second or a tenth is damage."""
    stream.codec_context.thread_type = "AUTO"
    step = 1 / float(stream.guessed_rate or 25)
    start, time, lost, end = _start(stream), None, 0.0, 0.0
    with suppress(av.InvalidDataError):  # of the container; what is then missing counts below
        for packet in file.demux():
            if packet.pts is not None and packet.time_base:
                end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            try:
                frames = stream.decode(packet) if packet.stream is stream else []
            except av.FFmpegError:
                lost += step if time is not None else 0  # a recording may start between key frames
                continue
            for frame in frames:
                stated = None if frame.time is None else frame.time - start
                if time is None:
                    time = max(0.0, stated or 0.0)
                else:
                    time = stated if stated is not None and stated > time else time + step
                yield time, frame
    if time is None:
        raise PhotoError(path, "not a video that can be read")

    # Frames are no measure of length, since an MP4 counts those that its edit list hides.
    length = (file.duration or 0) / av.time_base
    if file.format.name == "avi":  # whose length FFmpeg cuts down to the size of the file
        length = float(stream.frames * stream.time_base)
    missing = length - max(end, start + time + step)
    if max(lost, missing) > min(1, max(0.3, length / 10)):
        where = f"after {time:.1f} s" if missing > lost else f"for {lost:.1f} s"
        raise PhotoError(path, f"the video is damaged {where}")


def _start(stream: Any) -> float:
    return float((stream.start_time or 0) * stream.time_base)


def _as_shown(
    frame: av.VideoFrame, pixel_shape: Fraction | int, to_rgb: VideoReformatter
) -> Image.Image:
    """Upright, in sRGB and with square pixels."""
    width = max(1, round(frame.width * pixel_shape))
    plane: Any = to_rgb.reformat(frame, width, format="rgb24", interpolation="BICUBIC").planes[0]
    size = plane.width, plane.height
    image = Image.frombuffer("RGB", size, plane, "raw", "RGB", plane.line_size, 1)
    image = to_srgb(image, frame.color_primaries, frame.color_trc)
    if matrix := frame.side_data.get("DISPLAYMATRIX"):
        a, b, _, c, d, *_ = np.frombuffer(bytes(matrix), np.int32).tolist()
        across, down = a, d
        if abs(b) > abs(a):
            image, across, down = image.transpose(Image.Transpose.TRANSPOSE), c, b
        if across < 0:
            image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        if down < 0:
            image = image.transpose(Image.Transpose.FLIP_TOP_BOTTOM)
    return image


def write_video(
    path: Path, frames: Iterable[Frame], source: Path, is_preview: bool = False
) -> None:
    """H.264 in MP4, as browsers play it, with the sound of `source` and none of its metadata.

    A preview is encoded faster, into a larger file.
    """
    with (
        _opened(source) as (original, pictures),
        av.open(str(path.absolute()), "w", "mp4", {"movflags": "+faststart"}) as file,
    ):
        options = {"preset": "ultrafast" if is_preview else "veryfast", "crf": "20"}
        stream = file.add_stream("libx264", pictures.guessed_rate or 25, options, time_base=TICK)
        codec = stream.codec_context
        codec.colorspace = codec.color_primaries = codec.color_trc = BT709
        codec.sample_aspect_ratio = Fraction(1)
        codec.thread_type = "AUTO"
        sound, heard = _sound(original, file, _start(pictures)), 0.0
        to_yuv = VideoReformatter()
        for number, frame in enumerate(frames):
            if not number:  # H.264 needs even sides
                codec.width, codec.height = (max(2, side // 2 * 2) for side in frame.image.size)
            picture = av.VideoFrame.from_image(frame.image)
            picture = to_yuv.reformat(picture, codec.width, codec.height, "yuv420p", **COLOURS)
            picture.pts, picture.time_base = round(frame.time / TICK), TICK
            file.mux(stream.encode(picture))
            while heard <= frame.time and (packet := next(sound, None)) is not None:
                heard = float((packet.pts or 0) * packet.time_base)
                file.mux(packet)
        file.mux(stream.encode())
        for packet in sound:
            file.mux(packet)


def _sound(original: InputContainer, file: OutputContainer, start: float) -> Iterator[Any]:
    """The packets of a new track in `file`: copied if browsers play them, or else AAC."""
    track: Any = original.streams.best("audio")
    if track is None or track.codec_context is None:
        return iter(())
    start = round(start / track.time_base)
    if track.codec_context.codec.canonical_name in BROWSER_SOUND:
        target = file.add_stream_from_template(track)
        target.metadata.clear()
        return _retimed(original.demux(track), start, target)
    layout = "mono" if track.codec_context.channels == 1 else "stereo"
    target = file.add_stream("aac", SAMPLE_RATE, layout=layout)
    return _encoded(_retimed(original.demux(track), start, track), track, target)


def _retimed(packets: Iterable[Any], start: float, stream: Any) -> Iterator[Any]:
    """From the video's start, and onwards where clips were joined and their times start again."""
    last, duration = -math.inf, 0
    for packet in packets:
        if packet.dts is not None:
            if packet.dts - start <= last:
                start = packet.dts - int(last) - max(1, duration)
            last = packet.pts = packet.dts = packet.dts - start
            duration, packet.stream = packet.duration or 0, stream
            yield packet


def _encoded(packets: Iterable[Any], track: Any, target: Any) -> Iterator[Any]:
    @lru_cache(maxsize=1)
    def resampler(rate: int, form: str, channels: str) -> av.filter.Graph:
        """It fills gaps with silence. Broadcasts change their number of channels on the way."""
        graph, layout = av.filter.Graph(), target.codec_context.layout.name
        resample = graph.add("aresample", f"{SAMPLE_RATE}:async=1:osf=fltp:ochl={layout}")
        source = graph.add_abuffer(None, rate, form, channels, time_base=track.time_base)
        return graph.link_nodes(source, resample, graph.add("abuffersink"))

    for packet in packets:
        with suppress(av.InvalidDataError):
            for frame in track.decode(packet):
                graph = resampler(frame.rate, frame.format.name, frame.layout.name)
                graph.push(frame)
                with suppress(av.BlockingIOError):  # until it needs more
                    while True:
                        yield from target.encode(graph.pull())
    yield from target.encode()
