"""Less waiting for Python itself, in the processes that vbiopsy owns. A user's own process is left alone."""

import atexit
import ctypes
import gc
import os
import platform
from pathlib import Path

_OBJECTS_BETWEEN_COLLECTIONS = 100_000
_HUGE_PAGES = Path("/sys/kernel/mm/transparent_hugepage")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_KEPT_BYTES, _LARGEST_REUSED_BYTES = 128 * 2**20, 32 * 2**20


def tune_own_process() -> None:
    # Loading torch makes a million objects that never die, and Python would search them again and again.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    # torch then faults a large tensor in by 2 MB at a time, as NumPy does. Without such pages it would warn.
    if _HUGE_PAGES.exists():
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    # glibc would hand every freed tensor or volume back to the system, and fault its pages in again for the next.
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, _LARGEST_REUSED_BYTES)
        mallopt(_M_TRIM_THRESHOLD, _KEPT_BYTES)
