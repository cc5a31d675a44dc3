"""Threads and batches: working through many items in order while holding only a few."""

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from ipd_cli.utils.hardware import cores

THREADS = min(8, cores())


def prefetch_map[T, R](
    work: Callable[[T], R], items: Iterable[T], threads: int = THREADS
) -> Iterator[R]:
    """Like `map`, with threads working a few items ahead of the reader."""
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(work, items, buffersize=2 * threads)


def map_in_groups[T, R](
    work: Callable[[list[T]], Iterable[R]], items: Sequence[T], key: Callable[[T], Hashable]
) -> list[R]:
    """Call `work` once for all the items with one key. The results keep the items' order."""
    results: dict[int, R] = {}
    for value in dict.fromkeys(map(key, items)):
        group = [index for index, item in enumerate(items) if key(item) == value]
        results.update(zip(group, work([items[index] for index in group]), strict=True))
    return [results[index] for index in range(len(items))]


class Lazy[T]:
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
