"""A user's own boxes, from a file that may cover more photos than are being annotated."""

import logging
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ipd_cli.annotation.inputs import Input
from ipd_cli.boxes import areas
from ipd_cli.choices import Kind
from ipd_cli.dataset.candidates import Label
from ipd_cli.dataset.formats import read_labels
from ipd_cli.dataset.naming import NameIndex
from ipd_cli.dataset.placing import marked, upright_boxes
from ipd_cli.dataset.store import Skipped
from ipd_cli.errors import IpdError
from ipd_cli.photos import Photo
from ipd_cli.prediction import Person, Prediction
from ipd_cli.predictor import Predictor
from ipd_cli.videos import is_video

EXAMPLES = 5  # of rows that cannot be read

log = logging.getLogger(__name__)


def given_boxes(
    path: Path, kind: Kind, inputs: Sequence[Input], keep_leads: bool = False
) -> dict[str, Label | Skipped]:
    """By the inputs' names. A name that fits a photo's real path beats one that only ends alike."""
    file = read_labels(path, kind)
    labels, inputs = file.photos, [one for one in inputs if not is_video(one.path)]
    names = {one.name for one in inputs}
    full_paths = {Path(os.path.realpath(one.path)).as_posix(): one.name for one in inputs}
    # A path from another machine must agree on the folder too, since cameras reuse file names.
    endings = {"/".join(full.split("/")[-2:]): name for full, name in full_paths.items()}
    by_path, by_ending = NameIndex(full_paths), NameIndex(endings)
    claims: defaultdict[str, list[tuple[int, str, bool]]] = defaultdict(list)
    for written in labels:
        exact = [written] * (written in names)
        on_disk = [full_paths[found] for found in by_path.find(written)]
        elsewhere = [endings[found] for found in by_ending.find(written)]
        for weakness, meant in enumerate((exact, on_disk, elsewhere)):
            for name in meant:
                claims[name].append((weakness, written, len(meant) == 1))
            if meant:
                break

    given: dict[str, Label | Skipped] = {}
    for name, rivals in claims.items():
        (weakness, written, alone), *rest = sorted(rivals)
        label = labels[written]
        if not alone or (rest and rest[0][0] == weakness):
            given[name] = Skipped(
                name, f"it is unclear whether {written} in {path} means this photo"
            )
        elif isinstance(label, Skipped) or (keep_leads and label.important is not None):
            given[name] = label
        elif label.boxes is not None and areas(label.boxes).any():
            given[name] = replace(label, important=None, leads_only=False)
    if not given:
        raise IpdError(f"{path} has x1, y1, x2, y2 boxes for none of these photos.")
    readable = [label for label in given.values() if isinstance(label, Label)]
    if keep_leads and readable and not any(map(_has_labels, readable)):
        raise IpdError(f"{path} marks no leads in these photos, so --keep-leads has none to keep.")

    used = {written for name in given for _, written, _ in claims[name]}
    if unused := [written for written in labels if written not in used]:
        log.warning(
            "Not using %d of the %d photos in %s, such as %s: they are not here or have no boxes.",
            *(len(unused), len(labels), path, unused[0]),
        )
    for row in file.skipped_rows[:EXAMPLES]:
        log.warning("Not using %s: %s.", row.item, row.reason)
    if not keep_leads and any(_has_labels(labels[written]) for written in used):
        log.info("The model chooses the leads. To keep those of %s, add --keep-leads.", path)
    return given


def _has_labels(label: Label | Skipped) -> bool:
    return isinstance(label, Label) and label.important is not None


def predict_with(predictor: Predictor, photo: Photo, label: Label) -> Prediction:
    """The model supplies only what the label lacks: the people, the leads, or both."""
    boxes = upright_boxes(label, photo.size, photo.orientation)
    prediction = predictor(photo, None if label.leads_only else boxes)
    if boxes is None or label.important is None:
        return prediction
    if label.leads_only:
        people, important = marked(boxes, prediction.boxes, photo.size, predictor.kind)
        drawn = list(enumerate(people.tolist()))[len(prediction.people) :]
        added = [Person(tuple(box), 1, True, index) for index, box in drawn]
        return replace(prediction, people=(*prediction.people, *added)).with_leads(important)
    return prediction.with_leads(label.important[[person.index for person in prediction.people]])
