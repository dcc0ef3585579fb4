"""How the native engine's loops are compiled."""

import warnings
from collections.abc import Callable
from typing import TypeVar, cast

import numba

Loop = TypeVar("Loop", bound=Callable[..., object])


def kernel(loop: Loop) -> Loop:
    """Compile with the arithmetic exactly as written.

    With leave to reorder sums, code that was just compiled rounds otherwise than the same code from numba's cache.
    """
    # numba caches beside the source or, where that is read-only, in the user's cache folder. It notices a change
    # only in the kernel's own file, so a kernel never calls one from another file.
    compiled = numba.njit(loop, error_model="numpy")
    try:
        compiled.enable_caching()
    except RuntimeError:
        warnings.warn(
            "no folder is writable, so radiomics compiles anew in each process; set NUMBA_CACHE_DIR", stacklevel=1
        )
    return cast(Loop, compiled)
