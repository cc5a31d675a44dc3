"""Find the most important people in a photo. `Predictor` is the way in: see docs/python.md."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ipd_cli.errors import IpdError, PhotoError
    from ipd_cli.prediction import Person, Prediction
    from ipd_cli.predictor import Predictor

__version__ = "0.2.0"
__all__ = ["IpdError", "Person", "PhotoError", "Prediction", "Predictor"]

_HOMES = {
    "IpdError": "errors",
    "PhotoError": "errors",
    "Person": "prediction",
    "Prediction": "prediction",
    "Predictor": "predictor",
}


def __getattr__(name: str) -> object:
    """Imports on first use, since torch takes seconds and `ipd --help` does not need it."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
