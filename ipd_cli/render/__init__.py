"""Marked pictures, crops and plots."""
