"""Checks of the arrays and options that users hand to the clustering and the networks."""

from collections.abc import Collection

import numpy as np
from numpy.typing import ArrayLike

from romnet.arrays import Floats
from romnet.errors import InputError, check_whole

ROUNDING = 1e-13  # a squared distance between unit vectors below this is zero


def finite_rows(values: ArrayLike, name: str, layout: str, ndim: Collection[int]) -> Floats:
    """Return `values` as a float array, a row a field, that is neither empty nor NaN."""
    try:
        array = np.asarray(values)
        if array.dtype != np.float32:
            array = array.astype(np.float64, casting="same_kind", copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {name} must be an array of real numbers, {layout}.") from error
    if array.ndim not in ndim or array.size == 0:
        raise InputError(f"The {name} have shape {array.shape}. Give {layout}, not empty.")
    finite = np.isfinite(array).reshape(len(array), -1).all(axis=1)
    if not finite.all():
        raise InputError(
            f"The {name} of field {finite.argmin()} hold NaN or infinity. Mend or drop that field."
        )
    return array


def check_shape(array: Floats, name: str, expected: tuple[int, ...]) -> None:
    if array.shape != expected:
        raise InputError(f"The {name} have shape {array.shape}; they need {expected}.")


def check_choice(value: object, name: str, choices: Collection[str]) -> None:
    if value not in tuple(choices):
        raise InputError(f"{name} = {value!r} is unknown. Choose from {', '.join(choices)}.")


def check_counts(**counts: object) -> None:
    for name, value in counts.items():
        check_whole(name, value, 1)
