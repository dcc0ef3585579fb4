"""Threads that work a few items ahead of whoever uses their results."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Read = TypeVar("Read")


def read_ahead(
    pool: ThreadPoolExecutor, read: Callable[[Item], Read], items: Iterable[Item], depth: int
) -> Iterator[Read]:
    """In order. `Executor.map` would work on every item at once, and hold all their results."""
    pending: deque[Future[Read]] = deque()
    for item in items:
        pending.append(pool.submit(read, item))
        if len(pending) > depth:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()
