"""How the native engine's loops are compiled."""

import warnings
from collections.abc import Callable
from typing import TypeVar, cast

import numba

Loop = TypeVar("Loop", bound=Callable[..., object])


def kernel(loop: Loop) -> Loop:
    """Compile with the arithmetic exactly as written, for results that decide which bin a voxel falls in."""
    return _compile(loop, fastmath=False)


def summing_kernel(loop: Loop) -> Loop:
    """Compile with leave to reorder sums, so that they run in vector registers."""
    return _compile(loop, fastmath={"reassoc", "contract", "nsz"})


def _compile(loop: Loop, fastmath: bool | set[str]) -> Loop:
    # numba caches beside the source or, where that is read-only, in the user's cache folder. It notices a change
    # only in the kernel's own file, so a kernel never calls one from another file.
    compiled = numba.njit(loop, fastmath=fastmath, error_model="numpy")
    try:
        compiled.enable_caching()
    except RuntimeError:
        warnings.warn(
            "no folder is writable, so radiomics compiles anew in each process; set NUMBA_CACHE_DIR", stacklevel=1
        )
    return cast(Loop, compiled)
