"""Kernels that are compiled anew for each law or quantity, and still cached.

Numba cannot cache a kernel that takes a function. So a kernel takes a tag: an empty array whose
type names some classes. A `specialised` function takes its code from them, while compiling.
"""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numba.extending import overload
from numpy.typing import NDArray

from romnet.compute.lanes import INLINED

Tag = NDArray[np.void]


def tag(*classes: type) -> Tag:
    return np.empty(0, [(f"{one.__module__}:{one.__qualname__}", np.uint8) for one in classes])


def specialised(choose: Callable[..., Callable[..., Any]]) -> Any:
    """For kernels, `function(tag, *arguments)` runs the inlined `choose(*classes)(*arguments)`."""

    def function(tag: Tag, *arguments: Any) -> Any:
        raise TypeError(f"{choose.__name__} runs in kernels only")

    @overload(function, jit_options=INLINED)
    def implement(tag, *arguments):  # type: ignore[no-untyped-def]
        chosen = choose(*map(resolve_name, tag.dtype.fields))
        return lambda tag, *arguments: chosen(*arguments)

    return function
