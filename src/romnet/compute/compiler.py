"""The ways in which Numba compiles a function. Those with `cache` are the entry points."""

from typing import Any

from numba import njit

# For code on `Lanes`. It keeps no reference counts, so it cannot allocate an array.
_OPTIONS: Any = {"error_model": "numpy", "_nrt": False}
kernel: Any = njit(cache=True, nogil=True, **_OPTIONS)
INLINED = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
inlined: Any = njit(**INLINED)

# For loops on plain numbers, which may allocate. With `fastmath`, LLVM may reorder their sums.
loops: Any = njit(cache=True, nogil=True)
fast_loops: Any = njit(cache=True, nogil=True, fastmath=True)
unchecked_fast_loops: Any = njit(cache=True, fastmath=True, error_model="numpy")  # 1 / 0 is inf
loop_body: Any = njit(inline="always")  # takes the options of the loop that calls it
