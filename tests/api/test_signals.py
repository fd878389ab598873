"""Ctrl-C, SIGTERM and SIGHUP end a run cleanly, wherever they strike."""

import ctypes
import os
import signal
import subprocess
import threading
import time
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress

import pytest
from shell import contents, furnish, python

from romnet.api.interrupts import Terminated, interruptible
from romnet.compute import threads

NEVER = 60  # seconds that only a failing test waits


def strike():
    signal.raise_signal(signal.SIGINT)


@pytest.fixture(autouse=True)
def usual_handlers():
    """Tests may have been started in the background, or under nohup."""
    usual = {signal.SIGINT: signal.default_int_handler, signal.SIGHUP: signal.SIG_DFL}
    before = {number: signal.signal(number, handler) for number, handler in usual.items()}
    yield
    for number, handler in before.items():
        signal.signal(number, handler)


def in_a_finaliser():
    type("Doomed", (), {"__del__": lambda _: strike()})()


def in_a_callback():
    ctypes.CFUNCTYPE(None)(strike)()


def in_a_bare_except():
    with suppress(BaseException):
        strike()


def as_another_error():
    try:
        strike()
    except KeyboardInterrupt:
        raise ImportError from None


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "lose", [in_a_finaliser, in_a_callback, in_a_bare_except, as_another_error]
)
def test_no_ctrl_c_is_swallowed(lose):
    went_on = []

    @interruptible
    def work():
        lose()
        threading.Event().wait(NEVER)
        went_on.append(True)

    with pytest.raises(KeyboardInterrupt):
        work()
    assert not went_on
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_an_import_and_a_clean_up_run_to_their_ends(tmp_path, monkeypatch):
    (tmp_path / "struck.py").write_text("import signal\nsignal.raise_signal(2)\nwhole = True")
    monkeypatch.syspath_prepend(tmp_path)
    cleaned = []

    @interruptible
    def work():
        try:
            __import__("struck")
            time.sleep(NEVER)
        finally:
            strike()
            cleaned.append(True)

    with pytest.raises(KeyboardInterrupt):
        work()
    assert cleaned
    assert __import__("struck").whole


def test_a_hang_up_ends_a_python_program_unless_it_is_ignored():
    work = interruptible(lambda: signal.raise_signal(signal.SIGHUP) or "done")

    with pytest.raises(Terminated, match="129"):
        work()
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    assert work() == "done"


def test_tasks_that_nobody_awaits_end_early(monkeypatch):
    started, ends = threading.Event(), []

    def task(item):
        if item == 0:
            return started.wait(NEVER)
        started.set()
        with pytest.raises(CancelledError):
            for _ in range(100 * NEVER):
                threads.split(lambda *_: time.sleep(0.01), 1)
        ends.append(item)

    with ThreadPoolExecutor(2) as pool:
        monkeypatch.setattr(threads, "_size", lambda: 2)
        monkeypatch.setattr(threads, "_pool", lambda: pool)
        results = threads.stream(task, range(2), 2)
        next(results)
        results.close()
    assert ends == [1]


# The command, with a function that sends the signal in place of its own work.
STRUCK = """
import os, sys, time, romnet.cli, {module} as module
def struck(*arguments):
    {send}
    time.sleep(60)
module.{function} = struck
sys.exit(romnet.cli.main())
"""


@pytest.mark.parametrize(
    ("place", "number", "send", "options"),
    [
        ("romnet.cli.arguments._parsers", signal.SIGINT, "kill", []),
        ("romnet.solid.finishing.results", signal.SIGTERM, "kill", ["--workers", "1"]),
        ("romnet.solid.finishing.results", signal.SIGINT, "killpg", ["--workers", "1"]),
        ("romnet.solid.finishing.results", signal.SIGHUP, "killpg", ["--workers", "1"]),
    ],
)
def test_a_signal_leaves_nothing_behind(tiny_study, tmp_path, place, number, send, options):
    furnish(tmp_path, tiny_study)
    (tmp_path / "out.xdmf").write_text("earlier results")
    before = contents(tmp_path)
    module, function = place.rsplit(".", 1)
    sending = f"os.{send}(os.getpid(), {int(number)})"
    script = STRUCK.format(module=module, function=function, send=sending)

    # The pipe closes only when the workers, which share it, have ended too.
    done = subprocess.run(
        [*python(script), "solve", "tiny.toml", "-o", "out.xdmf", *options],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        start_new_session=True,
        capture_output=True,
        text=True,
    )

    assert done.returncode == 128 + number
    assert done.stderr == "romnet solve: interrupted. No output is left half written.\n"
    assert contents(tmp_path) == before
