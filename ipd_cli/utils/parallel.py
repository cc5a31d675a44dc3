"""Threads and batches: working through many items in order while holding only a few."""

import itertools
import os
import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")

THREADS = min(8, os.cpu_count() or 1)


def prefetch_map(work: Callable[[T], R], items: Iterable[T], threads: int = THREADS) -> Iterator[R]:
    """Like `map`, with threads working a few items ahead of the reader."""
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(itertools.islice(remaining, size)):
        yield batch


def map_in_groups(
    work: Callable[[list[T]], Iterable[R]], items: Sequence[T], key: Callable[[T], Hashable]
) -> list[R]:
    """Call `work` once for all the items with one key. The results keep the items' order."""
    results: dict[int, R] = {}
    for value in dict.fromkeys(map(key, items)):
        group = [index for index, item in enumerate(items) if key(item) == value]
        results.update(zip(group, work([items[index] for index in group]), strict=True))
    return [results[index] for index in range(len(items))]


class Lazy(Generic[T]):
    """A value that is made on first use, once for all threads. A pickle leaves it out."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make, self._lock = make, threading.Lock()
        self._value: T | None = None

    def get(self) -> T:
        with self._lock:
            if self._value is None:
                self._value = self._make()
            return self._value

    def __reduce__(self) -> tuple[object, ...]:
        return Lazy, (self._make,)
