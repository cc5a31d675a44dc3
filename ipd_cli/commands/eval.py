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

SHOWN_RANKS = {1: "Top-1", 2: "CMC top-2", 3: "CMC top-3", 5: "CMC top-5"}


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
    """Measure a model's mAP, top-1, CMC and verdicts beside simple baselines."""
    from ipd_cli.dataset.store import find_dataset, read_dataset
    from ipd_cli.errors import UsageError
    from ipd_cli.evaluation.evaluate import evaluate
    from ipd_cli.evaluation.report import summary, write_report
    from ipd_cli.inference.predictor import Predictor
    from ipd_cli.model.checkpoint import load_model
    from ipd_cli.training.artifacts import own_dataset
    from ipd_cli.utils.device import choose_device
    from ipd_cli.utils.fs import new_folder, require_empty

    if detector and not end_to_end:
        raise UsageError("--detector goes only with --end-to-end.")
    loaded = load_model(model, choose_device(device))
    data = read_dataset(find_dataset(dataset or own_dataset(loaded.path.parent)))
    kind = data.info.people
    loaded.calibration(kind)  # refuses the wrong kind of box
    predictor = None
    if end_to_end:
        predictor = Predictor(loaded, people=kind, detector=detector, device=device)
    if out:
        require_empty(out)
    boxes = f"boxes by {predictor.detector}" if predictor else "given boxes"
    title = f"{data.info.title}, {split} split, {boxes}"
    how = "preset {preset}, method {method}".format_map(loaded.card.training)
    say(f"Evaluating {loaded.name} ({how}) on {title}.")

    evaluation = evaluate(loaded, data, split, predictor)
    context = {
        "model": loaded.name,
        "finished": loaded.card.finished,
        "dataset": data.info.name,
        "synthetic": data.info.synthetic,
        "split": split,
        "detector": predictor.detector if predictor else None,
    }
    name = f"{Path(loaded.name).name}-on-{data.info.name}-{split}"
    folder = new_folder(out, Path("evaluations", f"{name}-end-to-end" if end_to_end else name))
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
    from ipd_cli.evaluation.report import rankings

    def figures(metrics: Metrics) -> dict[str, str]:
        values = {"mAP": (metrics.mAP, *metrics.intervals["mAP"])}
        for k, name in SHOWN_RANKS.items():
            values[name] = metrics.cmc[k - 1], *metrics.cmc_intervals[k - 1]
        if any(len(targets) > 1 for targets in evaluation.ranked):
            values["mAP, first only"] = metrics.mAP_first, *metrics.intervals["mAP_first"]
        return {name: "{:.1f} ({:.1f}-{:.1f})".format(*three) for name, three in values.items()}

    columns = {title: figures(metrics) for title, metrics in rankings(evaluation).items()}
    rows = ([name, *(column[name] for column in columns.values())] for name in columns["Model"])
    show_table(("", *columns), rows)
    show(f"In percent, with 95 % intervals, over {plural(evaluation.photos, 'photo')}.")
    if left_out := evaluation.photos_without_lead:
        show(f"Not counted: {plural(left_out, 'photo')} where nobody stands out.")
    if left_out := evaluation.photos_with_only_leads:
        show(f"Not counted: {plural(left_out, 'photo')} where everybody is important.")
    verdicts = evaluation.verdicts
    kinds = {"nobody": verdicts.nobody, "one lead": verdicts.one, "a pair": verdicts.two}
    parts = ", ".join(f"{kind} {share:.1f} %" for kind, share in kinds.items() if share is not None)
    show(f"The whole verdict: right for {verdicts.all:.1f} % of all photos ({parts}).")
    if subject := evaluation.subject:
        show(
            f"Whether anybody stands out: right for {subject.accuracy:.1f} % of all photos, "
            f"AUROC {subject.auroc:.3f}, calibration error {subject.calibration_error:.3f}."
        )
    if end_to_end:
        show(f"The detector found an important person in {evaluation.detected:.1f} % of photos.")
