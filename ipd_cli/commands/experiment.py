"""ipd experiment"""

from pathlib import Path
from typing import Annotated

from typer import Option

from ipd_cli.commands import options
from ipd_cli.commands.console import say, show


def run(
    dataset: Annotated[str | None, Option(metavar="NAME", help="[default: the newest]")] = None,
    table: Annotated[
        list[int] | None,
        Option(min=1, max=4, metavar="N", help="A table of the paper.  [default: all four]"),
    ] = None,
    compare: Annotated[
        list[str] | None,
        Option(metavar="ROW", help="A row's name, or a TOML file of settings; repeat it for more."),
    ] = None,
    labelled_ratio: Annotated[
        list[float] | None, Option(*options.RATIO, metavar="R", help="[default: 0.33, 0.66, 1]")
    ] = None,
    seeds: Annotated[int, Option(min=1, metavar="N", help="How many.")] = 3,
    preset: options.Preset = None,
    config: options.Config = None,
    epochs: options.Epochs = None,
    split: options.Split = "test",
    device: options.Device = "auto",
    out: Annotated[Path | None, Option(metavar="DIR", help="[default: experiments/NAME]")] = None,
) -> None:
    """Train and compare methods over ratios and seeds. Run it again to continue.

    Example: ipd experiment --dataset gala --table 1 --labelled-ratio 0.1
    """
    from ipd_cli.dataset.store import find_dataset, read_dataset
    from ipd_cli.experiment.figures import draw_figures
    from ipd_cli.experiment.grid import Grid, claim
    from ipd_cli.experiment.rows import RATIOS, choose_tables
    from ipd_cli.experiment.summary import write_summary
    from ipd_cli.training.config import make_config, merge, read_settings
    from ipd_cli.training.distributed import ProcessGroup

    tables = choose_tables(table or [], compare or [])
    settings = merge(read_settings(config), {"preset": preset, "epochs": epochs})
    data = read_dataset(find_dataset(dataset))
    chosen = make_config(settings).preset
    folder = out or Path("experiments", f"{data.info.name}-{chosen}")
    rows = list(dict.fromkeys(row for one in tables for row in one.rows))
    ratios = sorted(set(labelled_ratio or RATIOS))
    say(f"Comparing {len(rows)} methods on {data.info.title}: preset {chosen}, {split} split.")

    processes = ProcessGroup(device)
    if processes.is_main:
        claim(folder)
    grid = Grid(data, settings, rows, ratios, range(seeds), split, folder, device)
    results = grid.fill()
    if processes.is_main:
        for one in tables:
            show(write_summary(grid, results, one))
        draw_figures(grid, results, tables[0].rows)
        say(f"The tables, figures and runs are in {folder}.")
