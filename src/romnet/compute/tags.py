"""Kernels that are compiled anew for each law or quantity, and still cached.

Numba cannot cache a kernel that takes a function. So a kernel takes a tag: an empty array whose
type spells out some names. A `specialised` function looks up its code by them, while compiling.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import overload
from numpy.typing import NDArray

from romnet.compute.lanes import INLINED

Tag = NDArray[np.void]


def tag(*names: str) -> Tag:
    return np.empty(0, [(name, np.uint8) for name in names])


def specialised(choose: Callable[..., Callable[..., Any]]) -> Any:
    """For kernels, `function(tag, *arguments)` runs the inlined `choose(*names)(*arguments)`."""

    def function(tag: Tag, *arguments: Any) -> Any:
        raise TypeError(f"{choose.__name__} runs in kernels only")

    @overload(function, jit_options=INLINED)
    def implement(tag, *arguments):  # type: ignore[no-untyped-def]
        chosen = choose(*tag.dtype.fields)
        return lambda tag, *arguments: chosen(*arguments)

    return function
