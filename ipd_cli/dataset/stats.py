"""Pictures of a dataset: how crowded its photos are, and a contact sheet."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from ipd_cli.boxes import rescale
from ipd_cli.dataset.store import Dataset, Record
from ipd_cli.media.image import shrink
from ipd_cli.render.draw import contact_sheet, draw_people
from ipd_cli.render.plots import chart
from ipd_cli.utils.parallel import prefetch_map

CROWD = 40  # photos with more people share the histogram's last bar
COLUMNS = 6
TILE = 300  # pixels


def plot_crowds(dataset: Dataset, path: Path) -> None:
    """The paper's Figure 3: how many photos have how many people."""
    parts = {name: records for name, records in dataset.parts().items() if records}
    counts = [[min(len(record.boxes), CROWD) for record in records] for records in parts.values()]
    most = max(map(max, counts))
    with chart(path, dataset.info.title) as (axes,):
        below, edges = np.zeros(most), np.arange(most + 1) + 0.5
        for name, people in zip(parts, counts, strict=True):
            above = below + np.bincount(people, minlength=most + 1)[1:]
            axes.stairs(above, edges, baseline=below, fill=True, label=name.replace("_", " "))
            below = above
        capped = f" ({CROWD} stands for {CROWD} or more)" if most == CROWD else ""
        axes.set(xlabel=f"People in the photo{capped}", ylabel="Photos")
        axes.locator_params(integer=True)
        axes.legend()


def sample_sheet(dataset: Dataset) -> Image.Image:
    """A row of photos from each part, the same ones every time."""
    rows = []
    for name, records in dataset.parts().items():
        pictures = prefetch_map(lambda one: tile(one, one.targets), some_of(records, COLUMNS))
        rows.append([(picture, name.replace("_", " ")) for picture in pictures])
    return contact_sheet([row for row in rows if row], TILE)


def some_of(records: Sequence[Record], count: int) -> list[Record]:
    return sorted(records, key=lambda record: record.sha256)[:count]


def tile(record: Record, leads: Sequence[int]) -> Image.Image:
    image = shrink(record.open(at_least=TILE).image, TILE)
    return draw_people(image, rescale(record.boxes, record.size, image.size), leads, record.kind)
