"""ipd train"""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from ipd_cli.commands import options
from ipd_cli.commands.console import say, show, suggest


def run(
    dataset: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A name or folder; repeat it for several.  [default: newest]"),
    ] = None,
    preset: Annotated[Literal["fast"] | None, Option(help="[default: fast]")] = None,
    labelled_ratio: Annotated[
        float | None,
        Option(
            "--labelled-ratio",
            "--labeled-ratio",
            metavar="R",
            help="The share of labelled training photos that keeps its labels.  [default: 1]",
        ),
    ] = None,
    method: Annotated[
        Literal["ranks", "supervised"] | None, Option(help="[default: ranks]")
    ] = None,
    seed: Annotated[int | None, Option(min=0, help="[default: 0]")] = None,
    epochs: Annotated[int | None, Option(min=1, help="[default: the preset's]")] = None,
    device: options.Device = "auto",
    out: Annotated[Path | None, Option(metavar="DIR", help="[default: runs/NAME]")] = None,
) -> None:
    """Train a model on labelled and unlabelled photos."""
    from ipd_cli.dataset.store import find_dataset, read_dataset
    from ipd_cli.files import new_folder
    from ipd_cli.model.checkpoint import RUNS
    from ipd_cli.training.config import make_config
    from ipd_cli.training.run import best_epoch
    from ipd_cli.training.train import train

    flags = {"preset": preset, "labelled_ratio": labelled_ratio, "method": method}
    config = make_config(flags | {"seed": seed, "epochs": epochs})
    datasets = list(map(read_dataset, dict.fromkeys(map(find_dataset, dataset or [""]))))
    folder = new_folder(out, RUNS / f"{'+'.join(d.about.name for d in datasets)}-{config.method}")
    say(
        f"Training on {' and '.join(d.about.title for d in datasets)}: preset {config.preset}, "
        f"method {config.method}, {config.labelled_ratio:.0%} of the labels, seed {config.seed}."
    )
    best = best_epoch(train(config, datasets, folder, device))
    show(f"{folder}: validation mAP {best['val_mAP']:.1f} at epoch {best['epoch']}")
    suggest("eval", "--model", folder)
