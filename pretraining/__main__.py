"""Makes a model that comes with ipd. docs/model-card.md describes the data and the method.

python -m pretraining bundled DATA
"""

import argparse
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

from ipd_cli import detection
from ipd_cli.commands.console import reporting
from ipd_cli.dataset.duplicates import photo_ids
from ipd_cli.dataset.labels import match_marks
from ipd_cli.dataset.store import Record
from ipd_cli.detection.on_features import DetectorCard
from ipd_cli.detection.people_head import PeopleHead
from ipd_cli.inference.torch_backend import TorchBackend
from ipd_cli.model.calibration import Calibration
from ipd_cli.model.checkpoint import FILENAME, Card, Model, Origin, Weights, save_weights
from ipd_cli.model.network import Point, as_weights
from ipd_cli.model.shipped import SHIPPED
from ipd_cli.model.verdict import GUESSED, Labelled, fit
from ipd_cli.types import Kind
from ipd_cli.utils.device import choose_device
from ipd_cli.utils.progress import track
from pretraining.joint import NETWORK, Schedule, train_jointly
from pretraining.photos import Photos, gather
from pretraining.teacher import by_rule, taught

SEED = 0


@dataclass(frozen=True)
class Edition:
    commercial: bool
    schedule: Schedule
    terms: str
    has_teacher: bool = False


EDITIONS = {
    "bundled": Edition(
        commercial=False,
        schedule=Schedule(epochs=1.6, batch=8, echoes=4),
        terms="Non-commercial use only: it learnt from WIDER FACE, MS COCO and OSIE.",
    ),
    "open": Edition(
        commercial=True,
        schedule=Schedule(epochs=4, batch=8, echoes=5),
        terms="Commercial use allowed, with credit to MS COCO and its photographers.",
    ),
}


def make(name: str, edition: Edition, data: Path, work: Path, device: str) -> None:
    folder = work / name
    shutil.rmtree(folder, ignore_errors=True)
    photos = gather(data, work / "datasets", edition.commercial)
    if edition.has_teacher:
        examples = taught(photos, folder / "teacher", device)
    else:
        examples = list(map(by_rule, photos.train))
    parts = train_jointly(examples, edition.schedule, SEED, choose_device(device))
    package(name, photos, *parts, folder)
    for filename in (FILENAME, detection.FILENAME):
        shutil.copy(folder / filename, SHIPPED[name])


def package(
    name: str, photos: Photos, adapter: Weights, head: PeopleHead, ranker: Point, folder: Path
) -> None:
    """Writes the detector and the model, which is calibrated on raw validation photos."""
    edition = EDITIONS[name]
    origins = [Origin(name, kind, name, False, edition.terms) for kind in get_args(Kind)]
    detector_card = DetectorCard(NETWORK.patches, origins, NETWORK.backbone, "people", NETWORK.int8)
    save_weights(
        folder / detection.FILENAME, detector_card, as_weights(head.half().state_dict()), adapter
    )
    val = [record for dataset in photos.labelled for record in dataset.labelled("val")]
    card = Card(
        NETWORK,
        origins,
        training={"preset": "fast", "method": "pretraining", "seed": SEED},
        seen=sorted(photo_ids(example.record for example in photos.train)),
        validated=sorted(photo_ids(val)),
        finished=True,
        credits=photos.credits,
    )
    model = Model(folder / FILENAME, card, as_weights(ranker.state_dict()), adapter)
    save_weights(model.path, card, model.weights, adapter)  # in case the next step fails
    calibration = fit(
        Calibration(knows_nobody=True), list(as_users_meet(val, model, str(ranker.device))), GUESSED
    )
    card = replace(card, calibrations=dict.fromkeys(get_args(Kind), calibration))
    save_weights(model.path, card, model.weights, adapter)


def as_users_meet(records: list[Record], model: Model, device: str) -> Iterator[Labelled]:
    """The model's logits for the people whom its detector finds, if they include the leads."""
    backend, detector = (
        TorchBackend(model, "faces", device),
        model.path.with_name(detection.FILENAME),
    )
    find = detection.load_detector(str(detector), "faces", device, backend.extractor)
    for record in track(records, "Calibrating"):
        photo = record.open()
        (people,) = find([photo])
        pairs = match_marks(record.boxes, people.boxes(record.kind), record.kind)
        if people and all(target in pairs for target in record.targets):
            (logits,) = backend.logits([(photo, people)])
            yield Labelled(logits, people.confidences, [pairs[target] for target in record.targets])


def main() -> None:
    parser = argparse.ArgumentParser(description="Make a model that comes with ipd.")
    parser.add_argument("name", choices=EDITIONS)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, default=Path("build"))
    parser.add_argument("--device", default="auto")
    parser.add_argument("--adapt", type=float, metavar="EPOCHS", help="the backbone too, on a GPU")
    arguments = parser.parse_args()
    edition = EDITIONS[arguments.name]
    if arguments.adapt:
        schedule = Schedule(arguments.adapt, batch=24, blocks=12)
        edition = replace(edition, has_teacher=True, schedule=schedule)
    with reporting(aloud=True):
        make(arguments.name, edition, arguments.data, arguments.work, arguments.device)


if __name__ == "__main__":
    main()
