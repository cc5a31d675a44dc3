"""Find the most important people in a photo. `Predictor` is the way in: see docs/python.md."""

from importlib import import_module
from typing import TYPE_CHECKING

from ipd_cli.errors import IpdError, PhotoError

if TYPE_CHECKING:
    from ipd_cli.inference.prediction import Person, Prediction
    from ipd_cli.inference.predictor import Predictor

__version__ = "0.4.0"
__all__ = ["IpdError", "Person", "PhotoError", "Prediction", "Predictor"]


def __getattr__(name: str) -> object:
    """Imports on first use, since torch takes seconds and `ipd --help` does not need it."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = "inference.predictor" if name == "Predictor" else "inference.prediction"
    return getattr(import_module(f"{__name__}.{home}"), name)
