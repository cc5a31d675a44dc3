"""What `ipd annotate` prints."""

from collections import Counter
from collections.abc import Iterable

from ipd_cli.annotation.pipeline import Result
from ipd_cli.commands.console import plural, say, show, show_json, show_table
from ipd_cli.inference.prediction import Prediction
from ipd_cli.inference.predictor import Predictor
from ipd_cli.media.discovery import Shoot
from ipd_cli.model.checkpoint import FILENAME, RUNS
from ipd_cli.model.shipped import SHIPPED
from ipd_cli.utils.fs import newest

TABLES_UP_TO = 3  # photos; more get a line each
SHOWN_PEOPLE = 10
VERDICTS = ("nobody stands out", "one stands out", "two stand out", "several stand out")


def introduce(predictor: Predictor, with_boxes: int, inputs: int) -> None:
    model, found = predictor.model, f"found by {predictor.detector}"
    if with_boxes == inputs:
        found = "in your boxes"
    elif with_boxes:
        found = f"in your boxes, or {found} in the {plural(inputs - with_boxes, 'file')} without"
    say(f"Model {model.name}, on {predictor.kind} {found}.")
    if model.name == "bundled":
        say(f"{model.card.terms} For paid work, add --model open.")
    elif model.card.terms:
        say(model.card.terms)
    if predictor.detector == "bundled" and "bundled" not in {o.name for o in model.card.origins}:
        say("The bundled detector is for non-commercial use only; --detector open is not.")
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
        tally[verdict] += 1
        if result.reused:
            tally["reused from an earlier run"] += 1
        if result.renamed:
            tally["numbered, since another file had the name"] += 1
        if result.time is None:
            tally["crops that were enlarged"] += result.enlarged
            tally["crops replaced, with the old ones in earlier/"] += result.replaced
            tally["crops too narrow for their pair"] += len(result.split_pair)
        if not as_json:
            _show(result, prediction, verdict, with_table=few and result.time is None)
        written = [str(path) for use, path in result.files.items() if use != "preview"]
        if few and written:
            say(f"Wrote {', '.join(written)}")

    if not few or shoot.others or any("crops" in what for what in +tally):
        endings = sorted({path.suffix.lower() or "no extension" for path in shoot.others})
        tally[f"neither photo nor video ({', '.join(endings[:8])})"] = len(shoot.others)
        counts = (f"{what.capitalize()}: {count:,}" for what, count in tally.items() if count)
        say(f"{'; '.join(counts)}.")
    only_faces = predictor.detector not in SHIPPED
    if tally["no faces found"] and only_faces and "bodies" in predictor.model.card.calibrations:
        say("Where no face shows, try --people bodies.")
    return tally["failed"]


def _show(result: Result, prediction: Prediction, verdict: str, with_table: bool) -> None:
    if prediction.people:
        verdict = f"{plural(len(prediction.people), 'person', 'people')}, {verdict}"
        if prediction.confidence is not None:
            verdict += f" (chance of a lead: {prediction.confidence:.0%})"
    when = "" if result.time is None else f" at {result.time:.2f} s"
    show(f"{result.input.path}{when}: {verdict}")
    if with_table and prediction.people:
        rows = (
            (f"{rank} lead" if p.important else rank, f"{p.score:.2f}", *map(round, p.box))
            for rank, p in enumerate(prediction.people[:SHOWN_PEOPLE], 1)
        )
        show_table(("Rank", "Score", "x1", "y1", "x2", "y2"), rows)
        if (more := len(prediction.people) - SHOWN_PEOPLE) > 0:
            show(f"and {more} more, which --json lists")
