"""Find the most important people in a photo."""

__version__ = "0.1.0"
