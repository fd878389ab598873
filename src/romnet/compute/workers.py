"""The interface to parallel work, which threads, local processes and Dask clusters share."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol, TypeVar

import cloudpickle

from romnet.compute import threads
from romnet.compute.threads import Item, Value
from romnet.errors import InputError

Shared = TypeVar("Shared")
Task = Callable[[Any, Any], Any]  # the `function` of `Workers.map`


class Workers(Protocol):
    def map(
        self,
        function: Callable[[Shared, Item], Value],
        shared: Shared,
        items: Iterable[Item],
        count: int,
    ) -> Iterator[Value]:
        """`function(shared, item)` for each of `count` items, in order, taking items as needed.

        `shared` is large and goes to each worker once. All three can be pickled.
        """


class Threads:
    def map(self, function: Task, shared: Any, items: Iterable[Any], count: int) -> Iterator[Any]:
        return threads.stream(lambda item: function(shared, item), items, count)


def packed(shared: object) -> bytes:
    try:
        return cloudpickle.dumps(shared)
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"The work cannot be sent to other processes ({error}). Let your functions refer to "
            "plain data only, or leave out the workers."
        ) from error
