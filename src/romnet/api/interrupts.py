"""Ctrl-C, SIGTERM and SIGHUP end a call cleanly, and none is lost.

Python raises `KeyboardInterrupt` wherever the program happens to be. A finaliser or a callback
from C drops it, and some libraries turn it into another error or are left broken by it. So the
signal is repeated until the call has ended, and is passed over while it would do harm.
"""

import _thread
import signal
import sys
import threading
import time
from collections.abc import Callable
from functools import partial, wraps
from types import FrameType
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")

_SIGNALS = [one for one in signal.Signals if one.name in ("SIGINT", "SIGTERM", "SIGHUP")]
_REPEAT_SECONDS = 0.02
_PATIENCE_SECONDS = 30  # for a library or a clean-up to end; then it is interrupted after all
_FRAGILE = (
    "importlib._bootstrap",  # an extension that is stopped while it loads may abort the process
    "llvmlite.",  # calls back from C while it compiles
    "numba.core.caching",  # writes a kernel's index before its code
    "h5py.",  # calls back from C while it writes
    "joblib.externals.loky.",  # starts and stops processes
    "tempfile",
    "romnet.formats.atomic",
)


class Terminated(SystemExit):
    """SIGTERM or SIGHUP ended the call. The code is the shell's: 128 plus the signal's number."""


def interruptible(call: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
    """A signal that the program ignores (as under nohup) or handles itself is left alone."""

    @wraps(call)
    def guarded(*arguments: Arguments.args, **options: Arguments.kwargs) -> Value:
        usual = signal.SIG_DFL, signal.default_int_handler
        free = [one for one in _SIGNALS if signal.getsignal(one) in usual]
        if not free or threading.current_thread() is not threading.main_thread():
            return call(*arguments, **options)
        return _Watch().run(partial(call, *arguments, **options), free)

    return guarded


def is_stopping() -> bool:
    """Whether a signal has asked the running call to end."""
    watches = (getattr(signal.getsignal(one), "__self__", None) for one in _SIGNALS)
    return any(isinstance(watch, _Watch) and watch.received for watch in watches)


class _Watch:
    def __init__(self) -> None:
        self.received: int | None = None
        self._raised: BaseException | None = None
        self._deadline, self._armed, self._ended = 0.0, False, False
        self._repeating = threading.Lock()
        self._report = sys.unraisablehook

    def run(self, call: Callable[[], Value], signals: list[signal.Signals]) -> Value:
        before = {one: signal.signal(one, self._handle) for one in signals}
        sys.unraisablehook = self._unraisable
        try:
            try:
                self._armed = True
                value = call()
            finally:
                self._armed = False
        except BaseException as error:
            if self.received is None:
                raise
            _release(error)
        finally:
            self._ended = True
            with self._repeating:
                for one, handler in before.items():
                    signal.signal(one, handler)
            sys.unraisablehook = self._report
        if self.received is None:
            return value
        if self.received == signal.SIGINT:
            raise self._raised or KeyboardInterrupt
        raise Terminated(128 + self.received)

    def _handle(self, number: int, frame: FrameType | None) -> None:
        if self.received is None:
            self.received, self._deadline = number, time.monotonic() + _PATIENCE_SECONDS
            if not self._ended:
                self._repeating.acquire()
                # `threading` would take locks that the interrupted code may hold.
                _thread.start_new_thread(self._repeat, (number, _thread.get_ident()))
        overdue = time.monotonic() > self._deadline
        if self._armed and (overdue or not (self._cleaning_up() or _is_fragile(frame))):
            self._raised, self._deadline = KeyboardInterrupt(), time.monotonic() + _PATIENCE_SECONDS
            raise self._raised

    def _repeat(self, number: int, main: int) -> None:
        time.sleep(_REPEAT_SECONDS)
        while not self._ended:
            if sys.platform == "win32":
                _thread.interrupt_main(signal.Signals(number))
            else:
                signal.pthread_kill(main, number)  # which also ends a wait
            time.sleep(_REPEAT_SECONDS)
        self._repeating.release()

    def _cleaning_up(self) -> bool:
        return any(
            error is self._raised or isinstance(error, GeneratorExit)
            for error in _chain(sys.exception())
        )

    def _unraisable(self, report: Any) -> None:
        if self.received is None:
            self._report(report)


def _is_fragile(frame: FrameType | None) -> bool:
    while frame and frame.f_code is not _Watch.run.__code__:
        if str(frame.f_globals.get("__name__")).startswith(_FRAGILE):
            return True
        frame = frame.f_back
    return False


def _chain(error: BaseException | None) -> list[BaseException]:
    return [error, *_chain(error.__context__)] if error else []


def _release(error: BaseException) -> None:
    """Close the generators that the traceback keeps alive: they hold threads and processes."""
    from traceback import clear_frames

    for one in _chain(error):
        clear_frames(one.__traceback__)
