"""The ways in which Numba compiles a function, with a cache wherever one can be written.

Numba refuses `cache=True` when it finds no folder to write in, and fails when that folder is full.
Here both are harmless. No other folder is tried: a cache holds code, and one in a shared place
could hold somebody else's.
"""

import warnings
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache

_INLINED_FROM = "compute/*.py", "materials/*.py", "quantities/*.py", "solid/*_kernels.py"


@cache
def _inlined_code() -> int:
    """A checksum of the files that kernels take code from. Numba watches only a kernel's own."""
    root = Path(__file__).parents[1]
    paths = sorted(path for pattern in _INLINED_FROM for path in root.glob(pattern))
    return zlib.crc32(b"".join(path.read_bytes() for path in paths))


class _Cache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        index: Any = vars(self)["_cache_file"]
        index._source_stamp = index._source_stamp, _inlined_code()

    def save_overload(self, *arguments: Any) -> None:
        with suppress(OSError):
            super().save_overload(*arguments)


@cache
def _warn_once() -> None:
    warnings.warn(
        "No cache folder can be written, so every run compiles its kernels again. To save that "
        "time, set NUMBA_CACHE_DIR to a folder of your own.",
        stacklevel=1,
    )


def _cached(**options: Any) -> Any:
    def decorate(function: Callable[..., Any]) -> Any:
        compiled: Any = njit(**options)(function)
        try:
            compiled._cache = _Cache(function)
        except RuntimeError:
            _warn_once()
        return compiled

    return decorate


# For code on `Lanes`. It keeps no reference counts, so it cannot allocate an array.
_OPTIONS: Any = {"error_model": "numpy", "_nrt": False}
kernel = _cached(nogil=True, **_OPTIONS)
INLINED = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
inlined: Any = njit(**INLINED)

# For loops on plain numbers, which may allocate. With `fastmath`, LLVM may reorder their sums.
loops = _cached(nogil=True)
fast_loops = _cached(nogil=True, fastmath=True)
unchecked_fast_loops = _cached(fastmath=True, error_model="numpy")  # 1 / 0 is inf
loop_body: Any = njit(inline="always")  # takes the options of the loop that calls it
