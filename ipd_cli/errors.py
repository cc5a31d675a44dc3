"""Errors that a user can cause. Each message names the file, the cause and what to do."""

from pathlib import Path


class IpdError(Exception):
    """The work cannot be done; the command exits with 1."""


class UsageError(IpdError):
    """The options are wrong or contradict each other; the command exits with 2."""


class PhotoError(IpdError):
    """One photo cannot be used. Work on many photos reports it and goes on."""

    def __init__(self, path: Path | str, reason: str) -> None:
        super().__init__(path, reason)
        self.path = path
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}."
