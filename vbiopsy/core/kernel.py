"""How loops are compiled."""

import warnings
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Loop = TypeVar("Loop", bound=Callable[..., object])

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(loop: Loop) -> Loop:
    """Compile with the arithmetic exactly as written.

    With leave to reorder sums, code that was just compiled rounds otherwise than the same code from numba's cache.
    """
    # numba caches beside the source or, where that is read-only, in the user's cache folder. It notices a change
    # only in the kernel's own file, so a kernel never calls one from another file.
    compiled = numba.njit(loop, **_OPTIONS)
    try:
        compiled.enable_caching()
    except RuntimeError:
        warnings.warn(
            "no folder is writable, so each process compiles its kernels anew; set NUMBA_CACHE_DIR", stacklevel=1
        )
    return cast(Loop, compiled)


def subroutine(loop: Loop) -> Loop:
    """For what only kernels call. It is cached within them, and compiles sooner for having no way in from Python."""
    options: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}
    return cast(Loop, numba.njit(loop, **options))
