"""One look for every chart: colour-blind-safe lines that also differ in their dashes."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from ipd_cli.utils.fs import atomic_write, keep_earlier

_OKABE_ITO = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999"


@contextmanager
def chart(path: Path, title: str, panels: int = 1) -> Iterator[list[Axes]]:
    """Yield axes side by side, and save them when the block ends."""
    with matplotlib.rc_context(
        {
            "axes.prop_cycle": cycler(color=_OKABE_ITO, linestyle=["-", "--", "-.", ":"] * 2),
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.grid": True,
            "axes.axisbelow": True,
            "grid.alpha": 0.3,
            "legend.frameon": False,
            "text.parse_math": False,  # a $ in a user's name for something is only a $
        }
    ):
        figure = Figure(figsize=(2 + 4.5 * panels, 4.2), layout="constrained")
        figure.suptitle(title)
        yield list(figure.subplots(1, panels, squeeze=False)[0])
        atomic_write(path, partial(figure.savefig, dpi=140), keep_earlier)
