"""Runs a command, and turns its end into a message and an exit status."""

import atexit
import gc
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import romnet
from romnet.api.interrupts import is_stopping
from romnet.cli import printing
from romnet.cli.arguments import parse

_WITH_PROGRESS = ("demo", "solve", "train", "predict", "validate", "uq")


def _imported(command: str) -> Callable[..., Any]:
    """Searching the libraries for garbage, as they load and at exit, would take half a second."""
    gc.disable()
    try:
        return getattr(romnet, command)
    finally:
        gc.freeze()
        gc.enable()
        atexit.register(gc.freeze)


def _run(command: str, options: dict[str, Any]) -> None:
    call = _imported(command)
    as_json = options.pop("json", False)
    if fields := options.pop("fields", None):
        options["fields"] = fields
    if (strain := options.pop("failure_strain", None)) is not None:
        options["model"] = romnet.load(options["model"]).with_failure_strain(strain)
    if command in _WITH_PROGRESS:
        options["progress"] = True
    with ExitStack() as stack:
        count, address = options.pop("workers", None), options.pop("scheduler", None)
        if count or address:
            from romnet.compute.processes import open_workers

            options["workers"] = stack.enter_context(open_workers(count, address))
        result = call(**options)
    printing.show(command, result, options, as_json)


def run(words: Sequence[str]) -> int:
    command, options = parse(words)
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: print(f"warning: {message}", file=sys.stderr)
        try:
            _run(command, options)
            return 0
        except romnet.InputError as error:
            status, message = 2, str(error)
        except romnet.SolveError as error:
            status, message = 1, str(error)
        except MemoryError:
            status, message = (
                1,
                "out of memory. Use fewer threads (OMP_NUM_THREADS), or fewer fields.",
            )
        except BrokenPipeError:
            return 1
        except OSError as error:
            status, message = 1, f"{error.filename or 'a file'}: {error.strerror or error}."
    if not is_stopping():  # or the failure is only the signal in disguise
        print(f"romnet {command}: {message}", file=sys.stderr)
    return status
