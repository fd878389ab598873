"""One pool of threads for all of romnet's parallel work.

Kernels release the interpreter lock and BLAS is held to one thread, so no two pools compete for
the cores. Work that already runs on the pool is not split again. `OMP_NUM_THREADS` sets the size.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Value = TypeVar("Value")

_state = threading.local()


@cache
def _size() -> int:
    from joblib import cpu_count

    return max(1, int(os.environ.get("OMP_NUM_THREADS", "0").split(",")[0] or 0) or cpu_count())


def available() -> int:
    """How many threads the caller may split its work over."""
    return 1 if getattr(_state, "busy", False) else _size()


def stop_splitting() -> None:
    """Mark the calling thread as one of many that already run side by side."""
    _state.busy = True


def check_wanted() -> None:
    """End a task of `stream` whose result nobody awaits any more, as after Ctrl-C."""
    if (abandoned := getattr(_state, "abandoned", None)) and abandoned.is_set():
        raise CancelledError


@cache
def _pool() -> Executor:
    return ThreadPoolExecutor(_size(), "romnet", stop_splitting)


@cache
def _controller() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that it is found)

    return ThreadpoolController()


def single_blas() -> AbstractContextManager[Any]:
    return _controller().limit(limits=1, user_api="blas")


def split(kernel: Callable[..., object], count: int, *arguments: object, grain: int = 1) -> None:
    """Call `kernel(start, stop, *arguments)` on parts of range(count), none under `grain`."""
    check_wanted()
    parts = max(1, min(available(), count // grain))
    cuts = [count * part // parts for part in range(parts + 1)]
    others = [_pool().submit(kernel, *cuts[k : k + 2], *arguments) for k in range(1, parts)]
    try:
        kernel(0, cuts[1], *arguments)
    finally:
        for other in others:
            other.result()


def stream(function: Callable[[Item], Value], items: Iterable[Item], count: int) -> Iterator[Value]:
    """`map` over `count` items, one a thread, in order and in bounded memory.

    With fewer items than threads they run in turn, and each may split its own work.
    """
    abandoned = threading.Event()

    def task(item: Item) -> Value:
        _state.abandoned = abandoned
        try:
            return function(item)
        finally:
            _state.abandoned = None

    with single_blas():
        if count < available() or available() == 1:
            yield from map(function, items)
            return
        waiting: deque[Future[Value]] = deque()
        try:
            for item in items:
                waiting.append(_pool().submit(task, item))
                if len(waiting) > _size():
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        finally:
            for future in waiting:
                future.cancel()
            abandoned.set()
