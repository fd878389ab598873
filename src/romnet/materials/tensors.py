"""Symmetric tensors on lanes, and the slots of an array that hold them.

A tensor is the 6-tuple xx, yy, zz, xy, xz, yz of its true components.
"""

from romnet.arrays import Floats
from romnet.compute.lanes import Vector, inlined, load, store

Tensor = tuple[Vector, ...]
Slots = tuple[Floats, int, int]  # an array, where slot 0 starts in it, and the stride of the slots


@inlined
def read(slots: Slots, k: int) -> Vector:
    return load(slots[0], slots[1] + k * slots[2])


@inlined
def write(slots: Slots, k: int, value: Vector) -> None:
    store(slots[0], slots[1] + k * slots[2], value)


@inlined
def read_tensor(slots: Slots, k: int) -> Tensor:
    normal = read(slots, k), read(slots, k + 1), read(slots, k + 2)
    return normal + (read(slots, k + 3), read(slots, k + 4), read(slots, k + 5))  # noqa: RUF005


@inlined
def write_tensor(slots: Slots, k: int, t: Tensor) -> None:
    write(slots, k, t[0])
    write(slots, k + 1, t[1])
    write(slots, k + 2, t[2])
    write(slots, k + 3, t[3])
    write(slots, k + 4, t[4])
    write(slots, k + 5, t[5])


@inlined
def times(c: Vector, t: Tensor) -> Tensor:
    return c * t[0], c * t[1], c * t[2], c * t[3], c * t[4], c * t[5]


@inlined
def plus(a: Tensor, c: Vector, b: Tensor) -> Tensor:
    """a + c b."""
    return (
        a[0] + c * b[0],
        a[1] + c * b[1],
        a[2] + c * b[2],
        a[3] + c * b[3],
        a[4] + c * b[4],
        a[5] + c * b[5],
    )


@inlined
def shifted(t: Tensor, c: Vector) -> Tensor:
    """t + c 1."""
    return t[0] + c, t[1] + c, t[2] + c, t[3], t[4], t[5]


@inlined
def contract(a: Tensor, b: Tensor) -> Vector:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + 2 * (a[3] * b[3] + a[4] * b[4] + a[5] * b[5])


@inlined
def deviator(t: Tensor) -> Tensor:
    return shifted(t, (t[0] + t[1] + t[2]) * (-1 / 3))
