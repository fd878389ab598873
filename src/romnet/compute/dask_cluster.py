"""`Workers` on a Dask cluster. Importing this module needs the extra `dask`."""

import logging
import pickle
import threading
import time
import uuid
import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from distributed import Client, Future, KilledWorker, WorkerPlugin, get_worker

from romnet.compute import threads
from romnet.compute.workers import Task, Workers, packed
from romnet.errors import InputError, SolveError

_CONNECT_SECONDS = 10
_COUNT_SECONDS = 2  # between counts of a cluster's threads, which come and go
_PATIENCE_SECONDS = 20  # without any worker, before a warning says so
_PARCEL_BYTES = 1 << 30  # a plugin travels as one msgpack string, which ends at 4 GiB
_UNPACKING = threading.Lock()


@contextmanager
def connect(address: str) -> Iterator[Workers]:
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"No Dask scheduler can be reached at {address!r} ({error}). Check that `dask "
            "scheduler` is running, and give the address that it prints, as in tcp://host:8786."
        ) from None
    try:
        with closing(Cluster(client)) as cluster:
            yield cluster
    finally:
        # A client that has lost its scheduler logs a long traceback as it closes.
        log = logging.getLogger("distributed.client")
        before, log.disabled = log.disabled, True
        client.close()
        log.disabled = before


class _Parcel(WorkerPlugin):
    """Part of the shared data. The scheduler hands a plugin to every worker, even a late one."""

    def __init__(self, data: bytes) -> None:
        self.data, self.value = data, None


def _opened(parcels: list[Any]) -> Any:
    with _UNPACKING:
        if parcels[0].data:
            parcels[0].value = pickle.loads(b"".join(parcel.data for parcel in parcels))
            for parcel in parcels:
                parcel.data = b""
    return parcels[0].value


def _call(task: bytes) -> Any:
    names, function, item = pickle.loads(task)
    shared = _opened([get_worker().plugins[name] for name in names])
    threads.stop_splitting()  # Dask runs a task on each of a worker's threads: do not split
    with threads.single_blas():
        return function(shared, item)


@dataclass(eq=False)
class _Sent:
    shared: object
    names: list[str]  # of its parcels
    maps: int = 0  # how many calls of `map` still use it


class Cluster:
    def __init__(self, client: Any) -> None:
        self._client = client
        self._sent: list[_Sent] = []
        self._threads, self._counted = 0, -float("inf")

    def close(self) -> None:
        """Take the shared data off the workers. The client stays open."""
        self._withdraw(self._sent)

    def map(self, function: Task, shared: Any, items: Iterable[Any], count: int) -> Iterator[Any]:
        sent, remaining = self._send(shared), iter(items)
        waiting: deque[Future] = deque()
        sent.maps += 1
        try:
            deadline = time.monotonic() + _PATIENCE_SECONDS
            while True:
                room = max(0, 2 * self._count_threads() + 2 - len(waiting))
                for item in islice(remaining, room):
                    waiting.append(self._submit(packed((sent.names, function, item))))
                if not waiting:
                    return
                with self._explained(), suppress(TimeoutError):
                    waiting[0].exception(_COUNT_SECONDS)  # only waits
                if waiting[0].done():
                    with self._explained():
                        value = waiting.popleft().result()
                    yield value
                    deadline = time.monotonic() + _PATIENCE_SECONDS
                elif not self._threads and time.monotonic() > deadline:
                    warnings.warn("The Dask cluster has no workers. Waiting for one.", stacklevel=2)
                    deadline = float("inf")
        finally:
            sent.maps -= 1
            waiting.clear()  # Dask drops the tasks of futures that nobody holds

    def _send(self, shared: object) -> _Sent:
        for sent in self._sent:
            if sent.shared is shared:
                return sent
        self._withdraw([sent for sent in self._sent[:-1] if not sent.maps])
        sent, data = _Sent(shared, []), packed(shared)
        self._sent.append(sent)  # first, so that an interrupted delivery is withdrawn too
        for start in range(0, len(data), _PARCEL_BYTES):
            parcel = _Parcel(data[start : start + _PARCEL_BYTES])
            sent.names.append(name := f"romnet-{uuid.uuid4().hex}")
            with self._explained():
                try:
                    self._client.register_plugin(parcel, name=name)
                except OSError:  # a worker died meanwhile, and the scheduler has dropped it by now
                    self._client.register_plugin(parcel, name=name)
        return sent

    def _withdraw(self, parcels: list[_Sent]) -> None:
        for sent in list(parcels):
            self._sent.remove(sent)
            for name in sent.names if self._client.status == "running" else ():
                with suppress(OSError, KeyError, ValueError):  # on a worker that has just gone
                    self._client.unregister_worker_plugin(name)

    def _submit(self, task: bytes) -> Future:
        # An input goes through the scheduler, however large, so that it outlives any worker.
        with self._explained(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(_call, task, key=f"romnet-{uuid.uuid4().hex}")

    def _count_threads(self) -> int:
        if time.monotonic() - self._counted > _COUNT_SECONDS:
            with self._explained():
                self._threads = sum(self._client.nthreads().values())
            self._counted = time.monotonic()
        return self._threads

    @contextmanager
    def _explained(self) -> Iterator[None]:
        lost = "The connection to the Dask scheduler was lost. Start it again, and repeat the run."
        if self._client.status != "running":
            raise SolveError(lost)
        try:
            yield
        except KilledWorker as error:
            raise SolveError(
                "Several Dask workers died over the same task, most likely for want of memory. "
                "Give each more memory or fewer threads."
            ) from error
        except ImportError as error:
            raise SolveError(
                f"The Dask cluster lacks a module ({error}). Install the same romnet and the same "
                "packages for the scheduler and every worker."
            ) from error
        except Exception as error:
            if isinstance(error, CancelledError) or self._client.status != "running":
                raise SolveError(lost) from error
            raise
