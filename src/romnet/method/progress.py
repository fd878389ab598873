"""How long jobs say where they are, without printing anything themselves."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

Advance = Callable[..., Any]  # called with the number of things done, 1 by default
# Called with the name of a job and its size, if known.
Progress = Callable[[str, int | None], AbstractContextManager[Advance]]


@contextmanager
def silent(name: str, total: int | None) -> Iterator[Advance]:
    yield lambda count=1: None
