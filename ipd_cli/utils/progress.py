"""Long loops report here. Nothing is shown unless a command has installed a display."""

from collections.abc import Callable, Iterable, Iterator, Sized
from contextvars import ContextVar
from typing import Any

Display = Callable[[Iterable[Any], str, int | None], Iterator[Any]]

display: ContextVar[Display | None] = ContextVar("display", default=None)


def track[T](items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    show = display.get()
    if show is None:
        return iter(items)
    return show(items, description, len(items) if isinstance(items, Sized) else total)
