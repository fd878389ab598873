"""Progress on standard error: bars on a terminal, and a few plain lines in a log."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from tqdm import tqdm

from romnet.method.progress import Advance, Progress, silent

_PAUSE_SECONDS = 30  # between lines, or a quarter of the time so far if that is longer


@contextmanager
def _bar(name: str, total: int | None) -> Iterator[Advance]:
    layout = None if total else "{desc}: {elapsed}"
    with tqdm(desc=name, total=total, mininterval=0.2, bar_format=layout, unit="") as bar:
        yield bar.update


@contextmanager
def _lines(name: str, total: int | None) -> Iterator[Advance]:
    start, due, done = monotonic(), float(_PAUSE_SECONDS), 0

    def say(state: str) -> None:
        print(f"{name}: {state}", file=sys.stderr, flush=True)

    def advance(count: int = 1) -> None:
        nonlocal due, done
        done += count
        if (spent := monotonic() - start) >= due:
            due = spent + max(_PAUSE_SECONDS, spent / 4)
            say(f"{f'{done} of {total}' if total else 'running'}, {tqdm.format_interval(spent)}")

    say(f"{total} to do" if total else "started")
    yield advance
    say(f"done in {tqdm.format_interval(monotonic() - start)}")


def shown(progress: bool) -> Progress:
    if not progress:
        return silent
    return _bar if sys.stderr.isatty() else _lines
