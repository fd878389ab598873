"""Choosing the workers that a user asks for: threads, local processes or a Dask cluster."""

import os
from contextlib import AbstractContextManager, closing, nullcontext
from typing import Any

from romnet.compute.process_pool import Processes
from romnet.compute.workers import Threads, Workers
from romnet.errors import InputError, check_whole

# A number of local processes, a scheduler's address, a Dask client, any `Workers`, or None.
WorkerSource = Any

# Each process holds its own copy of the model, and more of them than cores gain nothing.
_MOST_PER_CORE, _MOST_ANYWHERE = 4, 32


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
        try:
            from romnet.compute.dask_cluster import connect
        except ImportError as error:
            raise InputError(
                f"A scheduler needs Dask ({error}). Install it: pip install distributed."
            ) from None
        return connect(source)
    if hasattr(source, "scheduler_info"):
        from romnet.compute.dask_cluster import Cluster

        return closing(Cluster(source))
    if hasattr(source, "map") and not hasattr(source, "submit"):
        return nullcontext(source)
    raise InputError(
        f"workers = {source!r} is not valid. Give a number of processes (1 or more), the address "
        "of a Dask scheduler, or a dask.distributed.Client."
    )
