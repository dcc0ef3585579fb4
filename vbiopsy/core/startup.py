"""Less waiting for Python itself, in the processes that vbiopsy owns. A user's own process is left alone."""

import atexit
import gc
import os
from pathlib import Path

_OBJECTS_BETWEEN_COLLECTIONS = 100_000
_HUGE_PAGES = Path("/sys/kernel/mm/transparent_hugepage")


def tune_own_process() -> None:
    # Loading torch makes a million objects that never die, and Python would search them again and again.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    # torch then faults a large tensor in by 2 MB at a time, as NumPy does. Without such pages it would warn.
    if _HUGE_PAGES.exists():
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
