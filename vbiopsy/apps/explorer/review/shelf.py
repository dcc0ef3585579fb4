"""The few things that are kept open, whatever the size of the cohort."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import Generic, TypeVar

MOST_OPEN = 3
"""The patient on the screen, the next one, and the last one, for an undo."""

Opened = TypeVar("Opened")


class Shelf(Generic[Opened]):
    def __init__(self, open_one: Callable[[str], Opened]) -> None:
        self._open_one = open_one
        self._readers = ThreadPoolExecutor(2)  # a jump does not wait for the patient who was being read ahead
        self._lock = threading.Lock()
        self._kept: dict[str, Future[Opened]] = {}

    def get(self, name: str) -> Opened:
        while True:
            future = self.fetch(name)
            try:
                return future.result()
            except CancelledError:  # pushed off the shelf while it waited for a reader
                continue

    def fetch(self, name: str) -> Future[Opened]:
        """Start opening it, unless it is open. What failed is tried again, since its files may be back."""
        with self._lock:
            future = self._kept.pop(name, None)
            if future is None or (future.done() and future.exception()):
                future = self._readers.submit(self._open_one, name)
            self._kept[name] = future
            for oldest in list(self._kept)[:-MOST_OPEN]:
                self._kept.pop(oldest).cancel()
            return future

    def clear(self) -> None:
        with self._lock:
            self._kept.clear()

    def close(self) -> None:
        self._readers.shutdown()
        self.clear()
