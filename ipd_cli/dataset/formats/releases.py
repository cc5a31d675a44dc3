"""The authors' label files: a pickled .npy for EMS and ENCAA, and a .mat for MS and NCAA."""

import codecs
import collections
import pickle
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat

from ipd_cli.boxes import as_boxes, from_cxcywh, from_xywh
from ipd_cli.dataset.labels import Label, Labels
from ipd_cli.dataset.store import SPLITS, Skipped
from ipd_cli.errors import IpdError
from ipd_cli.types import Kind, Split

# Held-out parts come first, so that a photo listed twice is never trained on.
PARTS: dict[str, Split] = {"test": "test", "val": "val"}
PARTS |= {"label_data": "train", "unlabel_data": "train"}


def read_ems(path: Path) -> Labels:
    """From {part: {photo: rows of x1, y1, x2, y2, label}}."""
    parts = load_pickled_npy(path)
    if not isinstance(parts, dict) or not all(isinstance(parts.get(part), dict) for part in PARTS):
        raise IpdError(f"{path} does not hold the parts {', '.join(PARTS)}.")
    labels = Labels()
    for part, split in PARTS.items():
        for key, rows in parts[part].items():
            name = str(key)
            if name in labels.photos:
                twice = Skipped(f"{name} in {part}", "an earlier part lists it", "row")
                labels.skipped_rows.append(twice)
                continue
            try:
                people = np.array(rows, dtype=float).reshape(len(rows), 5)
            except ValueError, TypeError:
                labels.photos[name] = Skipped(name, "its rows are not x1, y1, x2, y2, label")
                continue
            important = None if part == "unlabel_data" else people[:, 4] > 0
            labels.photos[name] = Label(people[:, :4], important, split, as_stored=True)
    return labels


def load_pickled_npy(path: Path) -> Any:
    """What `np.load(allow_pickle=True).item()` gives, without running any code from the file."""
    with path.open("rb") as file:
        try:
            np.lib.format.read_magic(file)
            np.lib.format.read_array_header_1_0(file)
            return _DataUnpickler(file, encoding="latin1").load().item()
        except Exception as error:  # a damaged pickle can raise anything
            raise IpdError(f"{path} is refused: {error}.") from error


def _empty_array(*_: object) -> np.ndarray:
    """Stands in for `ndarray`, whose constructor would take raw pointers. Pickle then fills it."""
    return np.empty(0)


_PLAIN = {kind.__name__: kind for kind in (dict, list, tuple, set, int, float)}
_ARRAYS = {"_reconstruct": _empty_array, "scalar": np.float64(0).__reduce__()[0]}
_ALLOWED: dict[str, dict[str, Any]] = {
    "builtins": _PLAIN,
    "__builtin__": _PLAIN,
    "collections": {"defaultdict": collections.defaultdict, "OrderedDict": collections.OrderedDict},
    "_codecs": {"encode": lambda text, _: codecs.encode(text, "latin1")},
    "numpy": {"ndarray": _empty_array, "dtype": np.dtype},
    "numpy.core.multiarray": _ARRAYS,
    "numpy.core._multiarray_umath": _ARRAYS,
    "numpy._core.multiarray": _ARRAYS,
}


class _DataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if name not in _ALLOWED.get(module, {}):
            raise pickle.UnpicklingError(f"it names {module}.{name}, which is not plain data")
        return _ALLOWED[module][name]


def read_ms(path: Path) -> tuple[Kind, Labels]:
    """From a struct array of photos for each split."""
    labels = Labels()
    try:
        splits = loadmat(path)
        is_ms = "Face" in splits["train"].dtype.names
        for split in SPLITS:
            for photo in splits[split].flat:
                people = photo["Face" if is_ms else "player"].ravel()
                rects = as_boxes([_rect(person) for person in people])
                boxes = from_cxcywh(rects) if is_ms else from_xywh(rects)
                important = np.array([(person["label"] > 0).any() for person in people], bool)
                name = f"{split}/{photo['name'].item()}"
                labels.photos[name] = Label(boxes, important, split, as_stored=True)
    except Exception as error:  # scipy's reader has no one error for a damaged file
        raise IpdError(f"{path} is not laid out as MS's or NCAA's is ({error!r}).") from error
    return "faces" if is_ms else "bodies", labels


def _rect(person: Any) -> np.ndarray:
    """An empty rect becomes a box without area, which the builder reports."""
    return person["rect"].ravel() if person["rect"].size == 4 else np.zeros(4)
