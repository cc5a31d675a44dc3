"""The model card's breakdowns, from the scores.csv that `ipd eval` wrote.

    python -m benchmarks.model_card DATA/faces evaluations/bundled-on-event-faces-test ...

DATA/faces/photos.csv gives each photo's event, and whether its lead is clear or weak.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from ipd_cli.evaluation.metrics import auroc, bootstrap
from ipd_cli.utils.tables import Row, read_table

SMALLEST_GROUP = 10
CROWDS = {"2-4 people": 4, "5-9 people": 9, "10-19 people": 19, "20 or more people": np.inf}


def main(data: Path, evaluations: list[Path]) -> None:
    photos = {row.text("image"): row for row in read_table(data / "photos.csv", ["image"]).rows}
    people: defaultdict[str, list[Row]] = defaultdict(list)
    for row in read_table(data / "people.csv", ["image"]).rows:
        if row.text("split") == "test":
            people[row.text("image")].append(row)

    groups: defaultdict[str, list[str]] = defaultdict(list)
    for name, rows in people.items():
        if any(row.flag("important") for row in rows):
            groups[next(crowd for crowd, most in CROWDS.items() if len(rows) <= most)].append(name)
            groups[f"{photos[name].text('verdict')} lead"].append(name)
            groups[f"Event: {photos[name].text('event') or 'unknown'}"].append(name)
    for group in [g for g in groups if g.startswith("Event") and len(groups[g]) < SMALLEST_GROUP]:
        groups["Other events"] += groups.pop(group)

    firsts = [
        {
            r.text("image"): r
            for r in read_table(folder / "scores.csv", ["rank"]).rows
            if r.text("rank") == "1"
        }
        for folder in evaluations
    ]
    for group, names in sorted(groups.items()):
        right = 100.0 * np.array(
            [[n in f and f[n].flag("important") for f in firsts] for n in names]
        )
        cells = (
            f"{mean:.0f} ({low:.0f}-{high:.0f})"
            for mean, (low, high) in zip(right.mean(0), bootstrap(right), strict=True)
        )
        print(f"| {group} | {len(names)} | {' | '.join(cells)} |")
    for folder, first in zip(evaluations, firsts, strict=True):
        clear, none = (
            np.array(
                [
                    row.number("logit")
                    for n, row in first.items()
                    if photos[n].text("verdict") == verdict
                ]
            )
            for verdict in ("clear", "none")
        )
        print(f"{folder.name}: AUROC of clear against none {auroc(clear, none):.3f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), list(map(Path, sys.argv[2:])))
