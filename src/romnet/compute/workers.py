"""Who does the work: threads here, or processes and machines elsewhere."""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol, TypeVar

from romnet.compute import threads

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Value = TypeVar("Value")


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
    def map(
        self,
        function: Callable[[Shared, Item], Value],
        shared: Shared,
        items: Iterable[Item],
        count: int,
    ) -> Iterator[Value]:
        return threads.stream(lambda item: function(shared, item), items, count)
