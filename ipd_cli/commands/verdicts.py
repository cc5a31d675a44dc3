"""What `ipd annotate` prints."""

from collections import Counter
from collections.abc import Iterable

from ipd_cli.annotation.annotator import Result
from ipd_cli.annotation.inputs import Shoot
from ipd_cli.commands.console import plural, say, show, show_json, show_table
from ipd_cli.listing import newest
from ipd_cli.model.checkpoint import FILENAME, RUNS
from ipd_cli.prediction import Prediction
from ipd_cli.predictor import Predictor

TABLES_UP_TO = 3  # photos; more get a line each
SHOWN_PEOPLE = 10
VERDICTS = ("nobody stands out", "one stands out", "two stand out", "several stand out")


def introduce(predictor: Predictor, with_boxes: int, inputs: int) -> None:
    model, found = predictor.model, f"found by {predictor.detector}"
    if with_boxes:
        rest = inputs - with_boxes
        found = "in your boxes" + f", or {found} in the {plural(rest, 'file')} without" * bool(rest)
    say(f"Model {model.name}, on {predictor.kind} {found}.")
    if model.name == "bundled" and newest(RUNS, FILENAME):
        say("To use your own newest run, add --model latest.")
    if model.card.synthetic:
        say("This model knows only synthetic drawings; it cannot judge real photos.", "yellow")


def show_results(
    results: Iterable[Result], shoot: Shoot, predictor: Predictor, as_json: bool
) -> int:
    """Print each result as it comes, then a summary. Returns how many failed."""
    few = len(shoot.inputs) <= TABLES_UP_TO
    none_found = f"no {predictor.kind} found"
    tally: Counter[str] = Counter()
    for result in results:
        if as_json:
            show_json(result.as_dict())
        if not (prediction := result.prediction):
            tally["failed"] += 1
            say(f"{result.input.path}: {result.error}.", "red")
            continue
        verdict = VERDICTS[min(len(prediction.leads), 3)] if prediction.people else none_found
        tally.update([verdict, *["reused from an earlier run"] * result.reused])
        tally.update(["numbered, since another file had the name"] * result.renamed)
        if not as_json:
            _show(result, prediction, verdict, with_table=few and result.time is None)
        if few and (
            written := [str(path) for use, path in result.files.items() if use != "preview"]
        ):
            say(f"Wrote {' and '.join(written)}")

    if not few or shoot.others:
        endings = sorted({path.suffix.lower() or "no extension" for path in shoot.others})
        tally[f"neither photo nor video ({', '.join(endings[:8])})"] = len(shoot.others)
        say(
            "; ".join(f"{what.capitalize()}: {count:,}" for what, count in tally.items() if count)
            + "."
        )
    if (
        tally[none_found]
        and predictor.kind == "faces"
        and "bodies" in predictor.model.card.calibrations
    ):
        say("Where no face shows, try --people bodies.")
    return tally["failed"]


def _show(result: Result, prediction: Prediction, verdict: str, with_table: bool) -> None:
    if prediction.people:
        verdict = f"{plural(len(prediction.people), 'person', 'people')}, {verdict}"
        if prediction.confidence is not None:
            verdict += f" (chance of a lead: {prediction.confidence:.0%})"
    show(
        f"{result.input.path}{'' if result.time is None else f' at {result.time:.2f} s'}: {verdict}"
    )
    if with_table and prediction.people:
        rows = (
            (f"{rank}{' lead' * person.important}", f"{person.score:.2f}", *map(round, person.box))
            for rank, person in enumerate(prediction.people[:SHOWN_PEOPLE], 1)
        )
        show_table(("Rank", "Score", "x1", "y1", "x2", "y2"), rows)
        if (more := len(prediction.people) - SHOWN_PEOPLE) > 0:
            show(f"and {more} more, which --json lists")
