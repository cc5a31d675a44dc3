"""ipd eval"""

from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from ipd_cli.commands import options
from ipd_cli.commands.console import plural, say, show, show_json, show_table, suggest
from ipd_cli.errors import UsageError
from ipd_cli.utils.fs import new_folder, require_empty

if TYPE_CHECKING:
    from ipd_cli.evaluation.metrics import Interval
    from ipd_cli.evaluation.report import Entry

COMPARED = {"mAP": "mAP", "top1": "Top-1"}
SHOWN_RANKS = {1: "Top-1", 2: "CMC top-2", 3: "CMC top-3", 5: "CMC top-5"}
MODELS = "bundled, open, latest or a run; repeat it to compare.  [default: latest]"
SCORES = "Another method's scores: a CSV of image,x1,y1,x2,y2,score. It may be repeated."


def run(
    model: Annotated[list[str] | None, Option(metavar="RUN", help=MODELS)] = None,
    scores: Annotated[list[Path] | None, Option(metavar="FILE", help=SCORES)] = None,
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
    """Measure mAP, top-1, CMC and verdicts beside simple baselines, or compare several methods.

    Example: ipd eval --model bundled --model latest --dataset gala
    """
    from ipd_cli.dataset.store import find_dataset, read_dataset
    from ipd_cli.evaluation.compare import compare
    from ipd_cli.evaluation.report import summary, write_report
    from ipd_cli.model.checkpoint import load_model
    from ipd_cli.training.artifacts import own_dataset

    names = model or ([] if scores else ["latest"])
    if detector and not (end_to_end and names):
        raise UsageError("--detector goes only with --end-to-end and a model.")
    models = [load_model(name) for name in names]
    owned = filter(None, (own_dataset(one.path.parent) for one in models))
    data = read_dataset(find_dataset(dataset or next(owned, None)))
    if out:
        require_empty(out)
    entries = compare(models, scores or [], data, split, end_to_end, detector, device)

    stem = Path(entries[0].name).name if len(entries) == 1 else "comparison"
    name = f"{stem}-on-{data.info.name}-{split}"
    folder = new_folder(out, Path("evaluations", f"{name}-end-to-end" if end_to_end else name))
    boxes = "detected boxes" if end_to_end else "given boxes"
    write_report(folder, entries, f"{data.info.title}, {split} split, {boxes}")
    if as_json:
        for entry in entries:
            show_json(summary(entry))
    elif len(entries) == 1:
        _show(entries[0], end_to_end)
    else:
        _show_comparison(entries, end_to_end)

    for entry in entries:
        if count := entry.evaluation.validation_photos:
            say(f"{entry.name} was chosen on {count} of these photos, which flatters it.", "yellow")
    missed = sum(record.split == split and record.has_lead for record in data.missed)
    if missed and not end_to_end:
        photos = plural(missed, "photo")
        say(f"Not counted: {photos} whose lead the detector missed. See --end-to-end.", "yellow")
    say(f"The results and the CMC plot are in {folder}.")
    if len(models) == len(entries) == 1:
        choice = () if models[0].card.synthetic else ("--model", models[0].name)
        suggest("annotate", "photo.jpg", *choice)


def _figure(value: float, interval: Interval) -> str:
    return "{:.1f} ({:.1f}-{:.1f})".format(value, *interval)


def _show_comparison(entries: list[Entry], end_to_end: bool) -> None:
    from ipd_cli.evaluation.report import rankings

    rows = []
    for (name, metrics), entry in zip_longest(rankings(entries), entries):
        if entry or not end_to_end:  # each detector has baselines of its own
            verdicts = entry.evaluation.verdicts if entry else None
            figures = [_figure(getattr(metrics, key), metrics.intervals[key]) for key in COMPARED]
            rows.append([name, *figures, f"{verdicts.all:.1f}" if verdicts else ""])
    show_table(("", *COMPARED.values(), "Verdict"), rows)
    show("")
    rows = []
    for entry in entries:
        if gain := entry.gain:
            values = [(getattr(gain, key), *gain.intervals[key]) for key in COMPARED]
            rows.append([entry.name, *("{:+.1f} ({:+.1f} to {:+.1f})".format(*v) for v in values)])
    show_table(("Gain over the first", *COMPARED.values()), rows)
    photos = plural(entries[0].evaluation.photos, "photo")
    show(f"In percent, with 95 % intervals, over {photos}. Those of gains are paired by photo.")


def _show(entry: Entry, end_to_end: bool) -> None:
    from ipd_cli.evaluation.metrics import Metrics
    from ipd_cli.evaluation.report import rankings

    evaluation = entry.evaluation

    def figures(metrics: Metrics) -> dict[str, str]:
        values = {"mAP": _figure(metrics.mAP, metrics.intervals["mAP"])}
        for k, name in SHOWN_RANKS.items():
            values[name] = _figure(metrics.cmc[k - 1], metrics.cmc_intervals[k - 1])
        if any(len(targets) > 1 for targets in evaluation.ranked):
            values["mAP, first only"] = _figure(metrics.mAP_first, metrics.intervals["mAP_first"])
        return values

    titles, measured = zip(*rankings([entry]), strict=True)
    columns = list(map(figures, measured))
    rows = ([name, *(column[name] for column in columns)] for name in columns[0])
    show_table(("", "Model" if evaluation.verdicts else "Scores", *titles[1:]), rows)
    show(f"In percent, with 95 % intervals, over {plural(evaluation.photos, 'photo')}.")
    if left_out := evaluation.photos_without_lead:
        show(f"Not counted: {plural(left_out, 'photo')} where nobody stands out.")
    if left_out := evaluation.photos_with_only_leads:
        show(f"Not counted: {plural(left_out, 'photo')} where everybody is important.")
    if verdicts := evaluation.verdicts:
        kinds = {"nobody": verdicts.nobody, "one lead": verdicts.one, "a pair": verdicts.two}
        parts = [f"{kind} {share:.1f} %" for kind, share in kinds.items() if share is not None]
        show(
            f"The whole verdict: right for {verdicts.all:.1f} % of all photos ({', '.join(parts)})."
        )
    if subject := evaluation.subject:
        show(
            f"Whether anybody stands out: right for {subject.accuracy:.1f} % of all photos, "
            f"AUROC {subject.auroc:.3f}, calibration error {subject.calibration_error:.3f}."
        )
    if end_to_end:
        show(f"The detector found an important person in {evaluation.detected:.1f} % of photos.")
