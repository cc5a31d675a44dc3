"""ipd eval"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from ipd_cli.commands import options
from ipd_cli.commands.console import plural, say, show, show_json, show_table, suggest

if TYPE_CHECKING:
    from ipd_cli.evaluation.evaluate import Evaluation
    from ipd_cli.evaluation.metrics import Metrics

SHOWN_RANKS = (2, 3, 5)


def run(
    model: options.Model = "latest",
    dataset: Annotated[
        str | None, Option(metavar="NAME", help="A name or folder.  [default: the run's own]")
    ] = None,
    split: options.Split = "test",
    end_to_end: Annotated[
        bool, Option("--end-to-end", help="Rank the detector's people, not the labelled boxes.")
    ] = False,
    detector: options.Detector = None,
    device: options.Device = "auto",
    out: Annotated[Path | None, Option(metavar="DIR", help="[default: evaluations/NAME]")] = None,
    as_json: options.Json = False,
) -> None:
    """Measure a model's mAP, top-1 and CMC beside simple baselines."""
    from ipd_cli.dataset.store import find_dataset, read_dataset
    from ipd_cli.detection.cached import CachedDetector
    from ipd_cli.devices import choose_device
    from ipd_cli.errors import UsageError
    from ipd_cli.evaluation.evaluate import evaluate
    from ipd_cli.evaluation.report import summary, write_report
    from ipd_cli.folders import new_folder, require_empty
    from ipd_cli.model.checkpoint import load_model
    from ipd_cli.training.run import own_dataset

    if detector and not end_to_end:
        raise UsageError("--detector goes only with --end-to-end.")
    loaded = load_model(model, choose_device(device))
    data = read_dataset(find_dataset(dataset or own_dataset(loaded.path.parent)))
    kind = data.about.people
    loaded.calibration(kind)  # refuses the wrong kind of box
    finder = (
        CachedDetector(detector or loaded.card.detector(kind), kind, device) if end_to_end else None
    )
    if out:
        require_empty(out)
    boxes = f"boxes by {finder.name}" if finder else "given boxes"
    title = f"{data.about.title}, {split} split, {boxes}"
    how = "preset {preset}, method {method}".format_map(loaded.card.training)
    say(f"Evaluating {loaded.name} ({how}) on {title}.")

    evaluation = evaluate(loaded, data, split, finder)
    context = {
        "model": loaded.name,
        "finished": loaded.card.finished,
        "dataset": data.about.name,
        "synthetic": data.about.synthetic,
        "split": split,
        "detector": finder.name if finder else None,
    }
    name = f"{Path(loaded.name).name}-on-{data.about.name}-{split}{'-end-to-end' * end_to_end}"
    folder = new_folder(out, Path("evaluations", name))
    write_report(folder, evaluation, title, context)
    if as_json:
        show_json(context | summary(evaluation))
    else:
        _show(evaluation, end_to_end)
    if chose_it := evaluation.validation_photos:
        say(f"The model was chosen on {chose_it} of these photos, so this flatters it.", "yellow")
    missed = sum(record.split == split and record.has_lead for record in data.missed)
    if missed and not end_to_end:
        photos = plural(missed, "photo")
        say(f"Not counted: {photos} whose lead the detector missed. See --end-to-end.", "yellow")
    say(f"The metrics, every person's score and the CMC plot are in {folder}.")
    suggest("annotate", "photo.jpg", *(() if loaded.card.synthetic else ("--model", loaded.name)))


def _show(evaluation: Evaluation, end_to_end: bool) -> None:
    def figures(metrics: Metrics) -> list[str]:
        values = [(metrics.mAP, metrics.intervals["mAP"])]
        values += [(metrics.cmc[k - 1], metrics.cmc_intervals[k - 1]) for k in (1, *SHOWN_RANKS)]
        values += [(metrics.mAP_first, metrics.intervals["mAP_first"])] * several
        return [f"{value:.1f} ({low:.1f}-{high:.1f})" for value, (low, high) in values]

    from ipd_cli.evaluation.report import rankings

    several = any(len(targets) > 1 for targets in evaluation.targets)
    names = ["mAP", "Top-1", *(f"CMC top-{k}" for k in SHOWN_RANKS), *["mAP, first only"] * several]
    columns = rankings(evaluation)
    show_table(("", *columns), zip(names, *map(figures, columns.values()), strict=True))
    show(f"In percent, with 95 % intervals, over {plural(evaluation.photos, 'photo')}.")
    if left_out := len(evaluation.records) - evaluation.photos:
        show(f"Not counted: {plural(left_out, 'photo')} where nobody stands out.")
    if subject := evaluation.subject:
        show(
            f"Whether anybody stands out: right for {subject.accuracy:.1f} % of all photos, "
            f"AUROC {subject.auroc:.3f}, calibration error {subject.calibration_error:.3f}."
        )
    if end_to_end:
        show(
            f"The detector found an important person in {evaluation.detected:.1f} % of the photos."
        )
