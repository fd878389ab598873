"""The ways in which romnet fails."""


class InputError(ValueError):
    """Bad input. The message names the file, the place, the value and the remedy. Exit status 2."""


class SolveError(RuntimeError):
    """A computation that failed on valid input. Exit status 1."""


class ToleranceError(SolveError):
    """Training ended above its tolerance. `model` is what it reached."""

    def __init__(self, message: str, model: object = None) -> None:
        super().__init__(message)
        self.model = model
