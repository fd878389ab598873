"""The ways in which romnet fails, and wording that its messages share."""

import difflib
from collections.abc import Iterable
from numbers import Integral


class InputError(ValueError):
    """Bad input. The message names the file, the place, the value and the remedy. Exit status 2."""


class SolveError(RuntimeError):
    """A computation that failed on valid input. Exit status 1."""


class ToleranceError(SolveError):
    """Training ended above its tolerance. `model` is what it reached."""

    def __init__(self, message: str, model: object = None) -> None:
        super().__init__(message)
        self.model = model


def check_whole(name: str, value: object, least: int, most: int | None = None) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} = {value!r} is not valid. Give a whole number, {least} or more.")
    if most is not None and int(value) > most:
        raise InputError(f"{name} = {value} is too many. Give {most:,} at most.")


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest in spelling, if one is near."""
    spellings = {choice.casefold(): choice for choice in choices}
    near = difflib.get_close_matches(word.casefold()[:100], spellings, n=1)
    return f" Did you mean {spellings[near[0]]!r}?" if near else ""
