"""What a run writes on its model's card."""

from collections.abc import Sequence
from dataclasses import replace

from ipd_cli.boxes import Scores
from ipd_cli.choices import Kind
from ipd_cli.dataset.store import About, Dataset, Record
from ipd_cli.detection import DEFAULT_DETECTOR
from ipd_cli.evaluation.seen import marks_of
from ipd_cli.model.calibration import Calibration
from ipd_cli.model.checkpoint import Card, Origin
from ipd_cli.training.calibrate import GUESSED, INHERITED, UNCALIBRATED, calibrate
from ipd_cli.training.config import TrainConfig
from ipd_cli.training.data import Division

DESCRIBED = ("preset", "method", "labelled_ratio", "seed")


def origin_of(about: About) -> Origin:
    return Origin(about.name, about.people, about.detector, about.synthetic, about.terms)


def new_card(
    config: TrainConfig,
    datasets: Sequence[Dataset],
    photos: Division,
    parent: Card | None,
) -> Card:
    """A fine-tuned model inherits its parent's origins, and with them their terms."""
    parent = parent or Card(config.network, [])
    abouts = [dataset.about for dataset in datasets]
    origins = list(map(origin_of, abouts))
    for index, origin in enumerate(origins):  # and its detector, unless another was chosen
        if (
            origin.people in parent.calibrations
            and origin.detector == DEFAULT_DETECTOR[origin.people]
        ):
            origins[index] = replace(origin, detector=parent.detector(origin.people))

    def prior(kind: Kind) -> Calibration:
        inherited = parent.calibrations.get(kind, Calibration())
        if not inherited.subject and any(
            r.kind == kind and not r.has_lead for r in photos.labelled
        ):
            return replace(inherited, subject=UNCALIBRATED)
        return inherited

    return Card(
        network=config.network,
        origins=[origin for origin in parent.origins if origin not in origins] + origins,
        calibrations=parent.calibrations | {about.people: prior(about.people) for about in abouts},
        training={key: getattr(config, key) for key in DESCRIBED},
        seen=sorted({*parent.seen, *marks_of(photos.labelled)}),
        validated=sorted({*parent.validated, *marks_of(photos.val)}),
        taught=sorted({about.people for about in abouts}),
    )


def validated(
    card: Card,
    row: dict[str, float],
    logits: list[Scores],
    val: Sequence[Record],
    parent: Card | None,
) -> Card:
    """The card of one epoch's model, calibrated on its validation logits."""
    calibrations = {}
    for kind, prior in card.calibrations.items():
        own = [index for index, record in enumerate(val) if record.kind == kind]
        inherited = parent is not None and parent.calibrations.get(kind) == prior
        calibrations[kind] = calibrate(
            [logits[i] for i in own],
            [val[i] for i in own],
            prior,
            INHERITED if inherited else GUESSED,
        )
    training = card.training | {"epoch": row["epoch"], "val_mAP": row["val_mAP"]}
    return replace(card, calibrations=calibrations, training=training)


def kept_card(parent: Card, card: Card) -> Card:
    """The starting model's own card, so that keeping it changes none of its answers.

    Only for a kind of box that is new to it does it take anything from the run's `card`.
    """
    new_origins = [origin for origin in card.origins if origin.people not in parent.calibrations]
    return replace(
        parent,
        origins=parent.origins + new_origins,
        calibrations=card.calibrations | parent.calibrations,
        validated=card.validated,
        taught=card.taught,
        finished=False,
    )
