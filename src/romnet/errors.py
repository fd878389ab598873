"""The two ways in which romnet fails."""


class InputError(ValueError):
    """Bad input. The message names the file, the place, the value and the remedy. Exit status 2."""


class SolveError(RuntimeError):
    """A computation that failed on valid input. Exit status 1."""
