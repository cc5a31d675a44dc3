"""An annotated video: every frame is drawn, with boxes that glide between the ranked ones."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path

from ipd_cli.annotation.pipeline import Result
from ipd_cli.annotation.writers import PictureFolder, output_name
from ipd_cli.boxes import grow, iou, match
from ipd_cli.errors import PhotoError
from ipd_cli.inference.prediction import Prediction
from ipd_cli.media.hashing import sha256_of
from ipd_cli.media.image import shrink
from ipd_cli.media.video import Frame, read_frames, write_video
from ipd_cli.render.draw import draw_prediction
from ipd_cli.utils.parallel import prefetch_map

REACH = (0.5, 0.5, 0.5, 0.5)  # boxes are grown before matching, since people move between samples


type Timeline = list[tuple[float, Prediction]]


@dataclass(frozen=True)
class VideoWriter:
    folder: PictureFolder
    long_side: int

    def __call__(self, results: Iterable[Result]) -> Iterator[Result]:
        for source, frames in groupby(results, lambda result: result.input):
            timeline, key = [], str(self.long_side)
            for result in frames:
                if result.prediction and result.time is not None:
                    timeline.append((result.time, result.prediction))
                    key = sha256_of(key, result.key)
                yield result
            if timeline and not result.error:
                write = partial(self._write, source.path, timeline)
                try:
                    self.folder.add(Path(output_name(source, ".mp4")), key, write)
                except PhotoError as error:
                    yield Result.of(source, error.reason)

    def _write(self, source: Path, timeline: Timeline, target: Path) -> None:
        def drawn(frame: Frame) -> Frame:
            image = shrink(frame.image, self.long_side)
            return Frame(frame.time, draw_prediction(image, prediction_at(timeline, frame.time)))

        write_video(target, prefetch_map(drawn, read_frames(source)), source)


def prediction_at(timeline: Timeline, time: float) -> Prediction:
    """The nearest sample's people, moved towards their places in the sample on the other side."""
    after = bisect_right(timeline, time, key=lambda moment: moment[0])
    pair = timeline[max(after - 1, 0)], timeline[min(after, len(timeline) - 1)]
    (near_time, near), (far_time, far) = sorted(pair, key=lambda moment: abs(moment[0] - time))
    if near is far:
        return near
    boxes, share = near.boxes, (time - near_time) / (far_time - near_time)
    for here, there in match(iou(grow(boxes, REACH), grow(far.boxes, REACH)), above=0.2).items():
        boxes[here] += share * (far.people[there].box - boxes[here])
    moved = [replace(p, box=tuple(b)) for p, b in zip(near.people, boxes.tolist(), strict=True)]
    return replace(near, people=tuple(moved))
