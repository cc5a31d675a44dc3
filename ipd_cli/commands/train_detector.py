"""ipd train-detector"""

from pathlib import Path
from typing import Annotated

from typer import Option

from ipd_cli.commands import options
from ipd_cli.commands.console import say, show, suggest
from ipd_cli.utils.fs import new_folder


def run(
    dataset: options.Datasets = None,
    epochs: Annotated[int, Option(min=1, metavar="N")] = 12,
    seed: Annotated[int, Option(min=0, metavar="N")] = 0,
    device: options.Device = "auto",
    out: Annotated[Path | None, Option(metavar="DIR", help="[default: runs/NAME-detector]")] = None,
) -> None:
    """Train a detector like the bundled one. It needs a box on everybody in many photos.

    Example: ipd train-detector --dataset gala
    """
    from ipd_cli.dataset.store import read_datasets
    from ipd_cli.model.checkpoint import RUNS
    from ipd_cli.training.detector import train_detector
    from ipd_cli.utils.device import choose_device

    datasets = read_datasets(dataset or [])
    folder = new_folder(out, RUNS / f"{'+'.join(d.info.name for d in datasets)}-detector")
    path = folder / "detector.safetensors"
    say(f"Training a detector on {' and '.join(d.info.title for d in datasets)}.")
    for name, found in train_detector(datasets, path, epochs, seed, choose_device(device)).items():
        show(f"{name}: finds {found:.1f} % of the important people in the validation split")
    suggest("annotate", "photo.jpg", "--detector", path)
