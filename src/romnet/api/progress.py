"""Progress bars, on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from romnet.method.progress import Advance, Progress, silent


@contextmanager
def _bar(name: str, total: int | None) -> Iterator[Advance]:
    pause = 0.2 if sys.stderr.isatty() else 30  # a log needs few lines
    layout = None if total else "{desc}: {elapsed}"
    with tqdm(
        desc=name, total=total, mininterval=pause, maxinterval=60, bar_format=layout, unit=""
    ) as bar:
        yield bar.update


def shown(progress: bool) -> Progress:
    return _bar if progress else silent
