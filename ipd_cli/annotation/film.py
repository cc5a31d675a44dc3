"""An annotated video: every frame is drawn, with boxes that glide between the ranked ones."""

from bisect import bisect_right
from dataclasses import replace
from pathlib import Path

from ipd_cli.annotation.memory import Timeline
from ipd_cli.boxes import grow, iou, match
from ipd_cli.drawing import draw_prediction
from ipd_cli.photos import shrink
from ipd_cli.prediction import Prediction
from ipd_cli.streams import map_ahead
from ipd_cli.videos import Frame, read_frames, write_video

REACH = (0.5, 0.5, 0.5, 0.5)  # boxes are grown before matching, since people move between samples


def write_film(source: Path, timeline: Timeline, long_side: int, target: Path) -> None:
    def drawn(frame: Frame) -> Frame:
        image = shrink(frame.image, long_side)
        return Frame(frame.time, draw_prediction(image, prediction_at(timeline, frame.time)))

    write_video(target, map_ahead(drawn, read_frames(source)), source)


def prediction_at(timeline: Timeline, time: float) -> Prediction:
    """The nearest sample's people, moved towards their places in the sample on the other side."""
    after = bisect_right(timeline, time, key=lambda moment: moment[0])
    neighbours = timeline[max(after - 1, 0)], timeline[min(after, len(timeline) - 1)]
    (near_time, near), (far_time, far) = sorted(
        neighbours, key=lambda moment: abs(moment[0] - time)
    )
    if near is far:
        return near
    boxes, share = near.boxes, (time - near_time) / (far_time - near_time)
    for here, there in match(iou(grow(boxes, REACH), grow(far.boxes, REACH)), above=0.2).items():
        boxes[here] += share * (far.people[there].box - boxes[here])
    moved = (
        replace(person, box=tuple(box))
        for person, box in zip(near.people, boxes.tolist(), strict=True)
    )
    return replace(near, people=tuple(moved))
