"""Find the most important people in a photo. `Predictor` is the way in: see docs/python.md."""

from ipd_cli.errors import IpdError, PhotoError
lazy from ipd_cli.inference.prediction import Person, Prediction
lazy from ipd_cli.inference.predictor import Predictor

__version__ = "0.3.0"
__all__ = ["IpdError", "Person", "PhotoError", "Prediction", "Predictor"]
