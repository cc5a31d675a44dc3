"""Hashes that are the same on every machine and in every release."""

import hashlib
from pathlib import Path


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest_of(*parts: object) -> str:
    """Of plain values: a cache key or, led by a seed, a place in a shuffle."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()
