"""ipd train"""

from pathlib import Path
from typing import Annotated

from typer import Option

from ipd_cli.commands import options
from ipd_cli.commands.console import show, suggest
from ipd_cli.types import Method, Scorer


def run(
    dataset: options.Datasets = None,
    preset: options.Preset = None,
    labelled_ratio: Annotated[
        float | None,
        Option(*options.RATIO, metavar="R", help="The share of labels to keep.  [default: 1]"),
    ] = None,
    method: Annotated[
        Method | None, Option(help="[default: ranks, which fast scores by mean-teacher]")
    ] = None,
    scorer: Annotated[Scorer | None, Option(help="Who scores unlabelled photos for ranks.")] = None,
    no_ranks: Annotated[bool, Option("--no-ranks", help="Without ranking-based sampling.")] = False,
    no_isw: Annotated[bool, Option("--no-isw", help="Without importance score weights.")] = False,
    no_ew: Annotated[bool, Option("--no-ew", help="Without the effectiveness weight.")] = False,
    init: Annotated[
        str | None, Option(metavar="MODEL", help="Fine-tune this: bundled, open, latest or a run.")
    ] = None,
    teacher: Annotated[
        str | None, Option(metavar="MODEL", help="A frozen model to score the unlabelled photos.")
    ] = None,
    config: options.Config = None,
    seed: Annotated[int | None, Option(min=0, metavar="N", help="[default: 0]")] = None,
    epochs: options.Epochs = None,
    device: options.Device = "auto",
    out: Annotated[Path | None, Option(metavar="DIR", help="[default: runs/NAME]")] = None,
    resume: Annotated[
        bool, Option("--resume", help="Continue the run in --out, or else the newest.")
    ] = False,
    tensorboard: Annotated[
        bool,
        Option("--tensorboard", help="Also log the losses and validation mAP for TensorBoard."),
    ] = False,
) -> None:
    """Train a model on labelled and unlabelled photos.

    Example: ipd train --dataset gala --labelled-ratio 0.1
    """
    from ipd_cli.training.artifacts import best_epoch
    from ipd_cli.training.config import merge, read_settings
    from ipd_cli.training.tensorboard import require_tensorboard
    from ipd_cli.training.train import prepare_run

    if tensorboard:
        require_tensorboard()
    switches = {"ranks": no_ranks, "isw": no_isw, "ew": no_ew}
    flags = {"preset": preset, "labelled_ratio": labelled_ratio, "seed": seed, "epochs": epochs}
    ablations = {name: False for name, off in switches.items() if off}
    settings = merge(read_settings(config), flags, {"method": method, "scorer": scorer}, ablations)
    training, folder = prepare_run(settings, dataset or [], init, teacher, out, resume, device)
    try:
        history = training.run(folder, tensorboard)
    except KeyboardInterrupt:
        suggest("train", "--resume", "--out", folder, *(["--tensorboard"] if tensorboard else []))
        raise

    best = best_epoch(history)
    show(f"{folder}: validation mAP {best['val_mAP']:.1f} at epoch {best['epoch']:.0f}")
    if training.init:
        tuned = best_epoch(history[1:])["val_mAP"]
        kept = "the fine-tuned one" if best["epoch"] else "the starting one, which was not beaten"
        show(f"Starting model {history[0]['val_mAP']:.1f}, fine-tuned {tuned:.1f}: kept {kept}.")
    suggest("eval", "--model", folder)
