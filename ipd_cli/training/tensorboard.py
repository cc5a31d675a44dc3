"""A run's history as TensorBoard's event files."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ipd_cli.errors import IpdError
from ipd_cli.training.artifacts import Epoch, History
from ipd_cli.training.engine import LOSSES

TAGS = {
    **{name: f"loss/{name.removesuffix('_loss')}" for name in LOSSES},
    "val_mAP": "val/mAP",
    "lambda": "schedule/lambda",
    "learning_rate": "schedule/learning_rate",
}


def require_tensorboard() -> None:
    try:
        import torch.utils.tensorboard  # noqa: F401
    except ImportError as error:
        raise IpdError("--tensorboard needs one more library: pip install tensorboard") from error


@contextmanager
def event_log(folder: Path, history: History) -> Iterator[Callable[[Epoch], None]]:
    """It starts from the history so far, which replaces whatever a stopped run had logged."""
    from torch.utils.tensorboard import SummaryWriter

    def log_epoch(row: Epoch) -> None:
        for name in TAGS.keys() & row:
            writer.add_scalar(TAGS[name], row[name], int(row["epoch"]))
        writer.flush()

    with SummaryWriter(folder / "tensorboard", purge_step=0) as writer:
        for row in history:
            log_epoch(row)
        yield log_epoch
