"""Measuring a model against labelled photos."""
