"""`Workers` that are local processes. Each unpacks the shared data once, at its first task."""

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
from collections.abc import Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from romnet.compute import threads
from romnet.compute.workers import Task, packed
from romnet.errors import SolveError

_DEATHS = 3  # this many in a row, with no result between them, end a run
_POOLS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")


class _SharedFile:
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
        self._file: _SharedFile | None = None  # the latest, which is often used again
        self._pool = self._start()

    def _start(self) -> Any:
        # Unlike the standard library's pool, loky does not run the user's script in each process.
        from joblib.externals.loky import ProcessPoolExecutor

        share = str(max(1, threads.available() // self._count))
        # A killed worker cannot clear its scratch files, so they go where `close` will.
        env = dict.fromkeys(_POOLS, share) | {"TMPDIR": self._folder}
        with (
            _signals_blocked()
        ):  # the pool starts a helper now, and its workers with the first task
            return ProcessPoolExecutor(
                self._count, initializer=_exit_with, initargs=(os.getpid(), self._folder), env=env
            )

    def close(self) -> None:
        self._pool.shutdown(kill_workers=True)
        shutil.rmtree(self._folder, ignore_errors=True)

    def map(self, function: Task, shared: Any, items: Iterable[Any], count: int) -> Iterator[Any]:
        if self._file is None or self._file.shared is not shared:
            self._file = _SharedFile(shared, self._folder)
        file, remaining, deaths = self._file, iter(items), 0

        def submit(item: Any) -> tuple[Any, Future[Any]]:
            try:
                with _signals_blocked():
                    return item, self._pool.submit(_call, function, file.path, item)
            except BrokenExecutor as error:
                failed: Future[Any] = Future()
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
def _signals_blocked() -> Iterator[None]:
    """A terminal sends Ctrl-C and hang-ups to all its processes. Those started in this block never
    receive either, so that the parent alone handles them and stops its workers in good order."""
    if sys.platform == "win32":
        yield
        return
    from multiprocessing import resource_tracker

    blocked, before = (signal.SIGINT, signal.SIGHUP), signal.pthread_sigmask(signal.SIG_BLOCK, ())
    try:
        signal.pthread_sigmask(signal.SIG_BLOCK, blocked)
        resource_tracker.ensure_running()  # now, not with the first worker: it unblocks Ctrl-C
        signal.pthread_sigmask(signal.SIG_BLOCK, blocked)
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@lru_cache(maxsize=2)
def _unpacked(path: Path) -> Any:
    return pickle.loads(path.read_bytes())  # from the parent, in a folder of its own


def _call(function: Task, path: Path, item: Any) -> Any:
    shared = _unpacked(path)
    with threads.single_blas():
        return function(shared, item)


def _exit_with(parent: int, folder: str) -> None:
    """A parent that is killed cannot stop its workers, so they watch for it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # elsewhere getppid does not change when the parent dies
        threading.Thread(target=watch, daemon=True).start()
