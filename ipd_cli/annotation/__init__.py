"""Annotating anything from one photo to a whole shoot."""
