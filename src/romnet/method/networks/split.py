"""The examples that a network is trained on, and those that choose its best epoch."""

from collections.abc import Collection
from typing import NamedTuple

from numpy.typing import ArrayLike

from romnet.arrays import Floats
from romnet.method.clustering.argument_checks import check_shape, finite_rows

_LAYOUTS = {2: "(fields, values)", 3: "(fields, nx, ny)", 4: "(fields, nx, ny, nz)"}


def checked_rows(values: ArrayLike, name: str, ndim: Collection[int] = (2,)) -> Floats:
    return finite_rows(values, name, " or ".join(_LAYOUTS[n] for n in ndim), ndim)


class Split(NamedTuple):
    x: Floats  # (fields, ...)
    y: Floats  # (fields, outputs); for a classifier, the distances to the medoids
    x_valid: Floats
    y_valid: Floats

    def checked(self, ndim: Collection[int], outputs: str = "distances") -> "Split":
        x, y = checked_rows(self.x, "inputs", ndim), checked_rows(self.y, outputs)
        x_valid = checked_rows(self.x_valid, "validation inputs", ndim)
        y_valid = checked_rows(self.y_valid, f"validation {outputs}")
        check_shape(y, outputs, (len(x), y.shape[1]))
        check_shape(x_valid, "validation inputs", (len(x_valid), *x.shape[1:]))
        check_shape(y_valid, f"validation {outputs}", (len(x_valid), y.shape[1]))
        return Split(x, y, x_valid, y_valid)
