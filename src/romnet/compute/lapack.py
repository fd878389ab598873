"""BLAS and LAPACK by address. SciPy's own wrappers would hold the interpreter lock."""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address

from romnet.arrays import Floats

Argument = bytes | int | float | Floats  # a plain float is passed in double precision


@cache
def _routine(library: str, name: str) -> Any:
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    return ctypes.CFUNCTYPE(None)(address)


def _pointer(value: Argument) -> Any:
    if isinstance(value, np.ndarray):
        return value.ctypes
    if isinstance(value, bytes):
        return value
    return ctypes.byref(ctypes.c_int(value) if isinstance(value, int) else ctypes.c_double(value))


def blas(name: str, *arguments: Argument) -> None:
    _routine("blas", name)(*map(_pointer, arguments))


def cholesky(name: str, *arguments: Argument) -> None:
    """One of LAPACK's Cholesky routines, on a lower triangle."""
    status = ctypes.c_int()
    _routine("lapack", name)(b"L", *map(_pointer, arguments), ctypes.byref(status))
    if status.value:
        raise np.linalg.LinAlgError("the matrix is not positive definite")
