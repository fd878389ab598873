"""Workers beyond this process: local processes, or a Dask cluster.

Both pickle a map's shared data once, and each worker unpacks it once, at its first task.
"""

import os
import pickle
import shutil
import signal
import sys
import tempfile
import threading
import time
import uuid
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import cloudpickle

from romnet.compute import threads
from romnet.compute.workers import Item, Shared, Threads, Value, Workers
from romnet.errors import InputError, SolveError, check_whole

# A number of local processes, a scheduler's address, a Dask client, any `Workers`, or None.
WorkerSource = Any

_DEATHS = 3  # in a row, with no result between them, end a run
# Each process holds its own copy of the model, and more of them than cores gain nothing.
_MOST_PER_CORE, _MOST_ANYWHERE = 4, 32
_POOLS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")


def open_workers(count: int | None, address: str | None) -> AbstractContextManager[Workers]:
    """What `--workers` and `--scheduler` ask for."""
    if count is not None and address is not None:
        raise InputError("Give --workers for local processes or --scheduler for Dask, not both.")
    return as_workers(count if address is None else address)


def as_workers(source: WorkerSource) -> AbstractContextManager[Workers]:
    """What a `workers=` argument stands for. A client or `Workers` is left open at the end."""
    if source is None:
        return nullcontext(Threads())
    if isinstance(source, int) and source >= 1:
        most = max(_MOST_ANYWHERE, _MOST_PER_CORE * (os.cpu_count() or 1))
        check_whole("workers", source, 1, most)
        return closing(Processes(source))
    if isinstance(source, str):
        return _connected(source)
    if hasattr(source, "scheduler_info"):
        from romnet.compute.dask_cluster import Cluster

        return closing(Cluster(source))
    if hasattr(source, "map") and not hasattr(source, "submit"):
        return nullcontext(source)
    raise InputError(
        f"workers = {source!r} is not valid. Give a number of processes (1 or more), the address "
        "of a Dask scheduler, or a dask.distributed.Client."
    )


@contextmanager
def _connected(address: str) -> Iterator[Workers]:
    try:
        from romnet.compute.dask_cluster import Cluster, connect
    except ImportError as error:
        raise InputError(
            f"A scheduler needs Dask ({error}). Install it: pip install 'romnet[dask]'."
        ) from None
    with connect(address) as client, closing(Cluster(client)) as cluster:
        yield cluster


def packed(shared: object) -> bytes:
    try:
        return cloudpickle.dumps(shared)
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"The work cannot be sent to other processes ({error}). Let your functions refer to "
            "plain data only, or leave out the workers."
        ) from error


class _Spooled:
    """Shared data in a file, which lasts while a map or the pool refers to it."""

    def __init__(self, shared: object, folder: str) -> None:
        self.shared, self.path = shared, Path(folder, uuid.uuid4().hex)
        weakref.finalize(self, self.path.unlink, missing_ok=True)
        try:
            self.path.write_bytes(packed(shared))
        except OSError as error:
            raise SolveError(
                f"The workers' data could not be written in {folder} ({error.strerror}). Free "
                "some space, or set TMPDIR to another folder."
            ) from error


class Processes:
    """Each has its share of the threads. If one dies, all start anew and repeat what was lost."""

    def __init__(self, count: int) -> None:
        self._count, self._folder = count, tempfile.mkdtemp(prefix="romnet-")
        self._spooled: _Spooled | None = None  # the latest, which is often used again
        self._pool = self._start()

    def _start(self) -> Any:
        # Unlike the standard library's pool, loky does not run the user's script in each process.
        from joblib.externals.loky import ProcessPoolExecutor

        share = str(max(1, threads.available() // self._count))
        # A killed worker cannot clear its scratch files, so they go where `close` will.
        env = dict.fromkeys(_POOLS, share) | {"TMPDIR": self._folder}
        with _deaf_children():  # the pool starts a helper now, and its workers with the first task
            return ProcessPoolExecutor(
                self._count, initializer=_end_with, initargs=(os.getpid(), self._folder), env=env
            )

    def close(self) -> None:
        self._pool.shutdown(kill_workers=True)
        shutil.rmtree(self._folder, ignore_errors=True)

    def map(
        self,
        function: Callable[[Shared, Item], Value],
        shared: Shared,
        items: Iterable[Item],
        count: int,
    ) -> Iterator[Value]:
        if self._spooled is None or self._spooled.shared is not shared:
            self._spooled = _Spooled(shared, self._folder)
        spooled, remaining, deaths = self._spooled, iter(items), 0

        def submit(item: Item) -> tuple[Item, Future[Value]]:
            try:
                with _deaf_children():
                    return item, self._pool.submit(_call, function, spooled.path, item)
            except BrokenExecutor as error:
                failed: Future[Value] = Future()
                failed.set_exception(error)
                return item, failed

        waiting = deque(map(submit, islice(remaining, 2 * self._count)))
        while waiting:
            if isinstance(error := waiting[0][1].exception(), BrokenExecutor):
                if (deaths := deaths + 1) == _DEATHS:
                    raise SolveError(
                        f"Worker processes died {_DEATHS} times over the same work, most likely "
                        "for want of memory. Use fewer workers."
                    ) from error
                self._pool.shutdown(kill_workers=True)
                self._pool = self._start()
                waiting = deque(submit(item) for item, _ in waiting)
                continue
            value, deaths = waiting.popleft()[1].result(), 0
            waiting.extend(map(submit, islice(remaining, 1)))
            yield value


@contextmanager
def _deaf_children() -> Iterator[None]:
    """Ctrl-C and a hang-up reach a terminal's every process. Those started here leave both to
    their parent from their first instant, and it stops them."""
    if sys.platform == "win32":
        yield
        return
    from multiprocessing import resource_tracker

    deaf, before = (signal.SIGINT, signal.SIGHUP), signal.pthread_sigmask(signal.SIG_BLOCK, ())
    try:
        signal.pthread_sigmask(signal.SIG_BLOCK, deaf)
        resource_tracker.ensure_running()  # now, not with the first worker: it unblocks Ctrl-C
        signal.pthread_sigmask(signal.SIG_BLOCK, deaf)
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@lru_cache(maxsize=2)
def _unpacked(path: Path) -> Any:
    return pickle.loads(path.read_bytes())  # from the parent, in a folder of its own


def _call(function: Callable[[Any, Item], Value], path: Path, item: Item) -> Value:
    shared = _unpacked(path)
    with threads.single_blas():
        return function(shared, item)


def _end_with(parent: int, folder: str) -> None:
    """A parent that is killed cannot stop its workers, so they watch for it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # elsewhere an orphan keeps its parent's number
        threading.Thread(target=watch, daemon=True).start()
