"""Kernels run without Numba's cache where it cannot be written.

Numba refuses `cache=True` when it finds no folder to write in, and fails when that folder is full.
For romnet's own functions both are made harmless. No other folder is tried: a cache holds code,
and one in a shared place could hold somebody else's.
"""

import sys
import warnings
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

_DISPATCHER = "numba.core.dispatcher"


def make_optional() -> None:
    """Takes effect when Numba is imported, which many commands never need."""
    if _DISPATCHER in sys.modules:
        _amend(sys.modules[_DISPATCHER])
    else:
        sys.meta_path.insert(0, _OnImport())


class _OnImport:
    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name != _DISPATCHER or not (spec := PathFinder.find_spec(name, path)):
            return None
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_and_amend(module: ModuleType) -> None:
            execute(module)
            _amend(module)

        loader.exec_module = execute_and_amend
        return spec


def _amend(dispatcher: Any) -> None:
    usual = dispatcher.Dispatcher.enable_caching

    class Cache(dispatcher.FunctionCache):
        def save_overload(self, *arguments: Any) -> None:
            with suppress(OSError):
                super().save_overload(*arguments)

    def enable_caching(kernel: Any) -> None:
        if not str(kernel.py_func.__module__).startswith("romnet."):
            return usual(kernel)
        try:
            kernel._cache = Cache(kernel.py_func)
        except RuntimeError:
            _warn_once()

    dispatcher.Dispatcher.enable_caching = enable_caching


@cache
def _warn_once() -> None:
    warnings.warn(
        "No cache folder can be written, so every run compiles its kernels again. To save that "
        "time, set NUMBA_CACHE_DIR to a folder of your own.",
        stacklevel=1,
    )
