"""The one way from a photo to a `Prediction`."""
