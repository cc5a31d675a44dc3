"""A user's own boxes, from a file that may cover more photos than are being annotated."""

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
from ipd_cli.prediction import Prediction
from ipd_cli.predictor import Predictor


def given_boxes(
    path: Path, kind: Kind, inputs: Sequence[Input], keep_leads: bool = False
) -> dict[str, Label | Skipped]:
    """By the inputs' names. A name that fits a photo's real path beats one that only ends alike."""
    labels = read_labels(path, kind).photos
    names = {one.name for one in inputs}
    full_paths = {one.path.resolve().as_posix(): one.name for one in inputs}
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
    return given


def predict_with(predictor: Predictor, photo: Photo, label: Label) -> Prediction:
    """The model supplies only what the label lacks: the people, the leads, or both."""
    boxes = upright_boxes(label, photo.size, photo.orientation)
    prediction = predictor(photo, None if label.leads_only else boxes)
    if boxes is None or label.important is None:
        return prediction
    if label.leads_only:
        return prediction.with_leads(marked(boxes, prediction.boxes, photo.size, predictor.kind))
    return prediction.with_leads(label.important[[person.index for person in prediction.people]])
