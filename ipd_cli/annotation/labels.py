"""A user's own boxes, from a file that may cover more photos than are being annotated."""

import os
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from pathlib import Path

import numpy as np

from ipd_cli.boxes import Boxes, areas
from ipd_cli.dataset.filenames import match_names
from ipd_cli.dataset.formats import read_labels
from ipd_cli.dataset.labels import Label, apply_marks, upright_boxes
from ipd_cli.dataset.store import Skipped
from ipd_cli.errors import IpdError, PhotoError, log
from ipd_cli.inference.prediction import Person, Prediction
from ipd_cli.media.discovery import Input, is_video
from ipd_cli.media.hashing import sha256_of
from ipd_cli.media.image import Photo
from ipd_cli.types import Kind

EXAMPLES = 5  # of rows that cannot be read


@dataclass(frozen=True)
class GivenLabel:
    """A photo's people, its leads, or both, as the user gave them. The model finds the rest."""

    label: Label
    fault: str = ""  # why its photo cannot be annotated

    def identity(self) -> str:
        parts = [p.tolist() if isinstance(p, np.ndarray) else p for p in astuple(self.label)]
        return sha256_of(self.fault, *parts)

    def check(self, photo: Photo, sha256: str) -> None:
        if self.fault:
            raise PhotoError("The photo", self.fault)
        self.label.check_photo(photo, sha256)
        self.people(photo)  # which refuses boxes that were measured on another shape

    def people(self, photo: Photo) -> Boxes | None:
        boxes = upright_boxes(self.label, photo)
        return None if self.label.leads_only else boxes

    def correct(self, prediction: Prediction, photo: Photo) -> Prediction:
        label, marks = self.label, upright_boxes(self.label, photo)
        if marks is None or label.important is None:
            return prediction
        if not label.leads_only:
            return prediction.with_leads(label.important[[p.index for p in prediction.people]])
        boxes, important = apply_marks(marks, prediction.boxes, photo.size, prediction.kind)
        added = []
        for index in range(len(prediction.people), len(boxes)):
            box = tuple(boxes[index].tolist())
            face, body = (box, None) if prediction.kind == "faces" else (None, box)
            added.append(Person(box, 1, True, index, face, body))
        return replace(prediction, people=(*prediction.people, *added)).with_leads(important)


def given_labels(
    path: Path, kind: Kind, inputs: Sequence[Input], keep_leads: bool = False
) -> dict[str, GivenLabel]:
    """By the inputs' names. A name that fits a photo's real path beats one that only ends alike."""
    file, photos = read_labels(path, kind), [one for one in inputs if not is_video(one.path)]
    full_paths = {Path(os.path.realpath(one.path)).as_posix(): one.name for one in photos}
    # A path from another machine must agree on the folder too, since cameras reuse file names.
    endings = {"/".join(full.split("/")[-2:]): name for full, name in full_paths.items()}
    matches, unused = match_names(file.photos, [one.name for one in photos], full_paths, endings)

    given = {}
    for name, match in matches.items():
        label = file.photos[match] if isinstance(match, str) else match
        if isinstance(label, Skipped):
            given[name] = GivenLabel(Label(), label.reason)
        elif keep_leads and label.important is not None:
            given[name] = GivenLabel(label)
        elif label.boxes is not None and areas(label.boxes).any():
            given[name] = GivenLabel(replace(label, important=None, leads_only=False))
    if not given:
        raise IpdError(f"{path} has x1, y1, x2, y2 boxes for none of these photos.")

    used = {matches[name] for name in given}
    readable = [one for key, one in file.photos.items() if key in used and isinstance(one, Label)]
    has_leads = any(label.important is not None for label in readable)
    if keep_leads and readable and not has_leads:
        raise IpdError(f"{path} marks no leads in these photos, so --keep-leads has none to keep.")
    unused += [str(match) for name, match in matches.items() if name not in given]
    if unused:
        some = f"{len(unused)} of the {len(file.photos)} photos in {path}, such as {unused[0]}"
        log.warning("Not using %s: they are not here or have no boxes.", some)
    for row in file.skipped_rows[:EXAMPLES]:
        log.warning("Not using %s: %s.", row.item, row.reason)
    if has_leads and not keep_leads:
        log.info("The model chooses the leads. To keep those of %s, add --keep-leads.", path)
    return given
