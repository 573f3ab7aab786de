"""How every numba kernel is compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: it would make isnan false and break compensated sums, in callees too.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": False}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))
    except RuntimeError:  # No cache folder is writable.
        return cast(Function, numba.njit(nogil=True, **_OPTIONS)(function))


def subroutine(function: Function) -> Function:
    """Mark a function that only kernels call. It needs no Python wrapper, so it compiles sooner."""
    return register_jitable(**_OPTIONS)(function)
