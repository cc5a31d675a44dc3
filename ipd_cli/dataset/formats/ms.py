"""MS and NCAA: annotations.mat, with a struct array of photos for each split."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat

from ipd_cli.boxes import as_boxes, from_cxcywh, from_xywh
from ipd_cli.dataset.labels import Label, Labels
from ipd_cli.dataset.store import SPLITS
from ipd_cli.errors import IpdError
from ipd_cli.types import Kind


def read_ms(path: Path) -> tuple[Kind, Labels]:
    labels = Labels()
    try:
        splits = loadmat(path)
        is_ms = "Face" in splits["train"].dtype.names
        for split in SPLITS:
            for photo in splits[split].flat:
                people = photo["Face" if is_ms else "player"].ravel()
                rects = as_boxes([_rect(person) for person in people])
                labels.photos[f"{split}/{photo['name'].item()}"] = Label(
                    boxes=from_cxcywh(rects) if is_ms else from_xywh(rects),
                    important=np.array([(person["label"] > 0).any() for person in people], bool),
                    split=split,
                    as_stored=True,
                )
    except Exception as error:  # scipy's reader has no one error for a damaged file
        raise IpdError(
            f"{path} is not laid out as MS's or NCAA's annotations ({error!r})."
        ) from error
    return "faces" if is_ms else "bodies", labels


def _rect(person: Any) -> np.ndarray:
    """An empty rect becomes a box without area, which the builder reports."""
    return person["rect"].ravel() if person["rect"].size == 4 else np.zeros(4)
