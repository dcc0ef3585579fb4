"""Less waiting for Python itself, in the processes that vbiopsy owns. A user's own process is left alone."""

import atexit
import gc

_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def collect_garbage_rarely() -> None:
    """Loading torch makes a million objects that never die, and Python would search them again and again."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
