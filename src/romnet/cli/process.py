"""The command as a process: its console and its signals. All else loads once they are set up."""

import io
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

from romnet.api.interrupts import Terminated, interruptible

_RESUMING = ("train", "uq", "demo")


@interruptible
def _run(words: Sequence[str]) -> int:
    from romnet.cli.running import run

    return run(words)


def main(arguments: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if arguments is None else arguments
    if arguments is None and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # no traceback while Python shuts down
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as standard error does already
    try:
        return _run(words)
    except KeyboardInterrupt:
        status = 128 + signal.SIGINT
    except Terminated as end:
        status = int(end.code or 1)
    name = " ".join(["romnet", *words[:1]])
    resume = " Run the same command to resume." if words and words[0] in _RESUMING else ""
    with suppress(OSError):  # after SIGHUP the terminal is gone
        print(f"{name}: interrupted. No output is left half written.{resume}", file=sys.stderr)
    return status
