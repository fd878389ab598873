"""Kernels with 16 cases in the lanes, in single precision."""

from romnet.arrays import Floats, Ints
from romnet.compute.lanes import (
    WIDTH,
    Vector,
    at,
    inlined,
    kernel,
    like,
    load,
    prefetch,
    put,
    store,
)
from romnet.compute.tags import Tag
from romnet.materials.point import SHEAR, STRESS, response_size, update
from romnet.materials.tensors import read, read_tensor, write_tensor
from romnet.quantities.request import accumulate
from romnet.solid.element_kernels import Packs, nodal_force, point_at, respond, slots_of


@inlined
def _temperature(frames: Floats, first: int, stride: int, amplitudes: Floats) -> Vector:
    T = like(frames, 0)
    for frame in range(len(amplitudes)):
        T += at(amplitudes, frame) * load(frames, first + frame * stride)
    return T


@kernel
def flatten(rows: Ints, array: Floats, flat: Floats, back: bool) -> None:
    """Copy array[rows], (points, slots, cases), to `flat`, (slots, points x cases), or `back`.

    What is left of `flat` repeats its last column.
    """
    _, slots, cases = array.shape
    for slot in range(slots):
        for case in range(cases):
            for k in range(len(rows)):
                i = (at(rows, k) * slots + slot) * cases + case
                j = slot * flat.shape[1] + k * cases + case
                if back:
                    put(array, i, at(flat, j))
                else:
                    put(flat, j, at(array, i))
        for k in range(len(rows) * cases, flat.shape[1]):
            flat[slot, k] = flat[slot, k - 1]


@kernel
def point_stresses(
    rows: Ints,
    law: Tag,
    table: Floats,
    amplitudes: Floats,
    duration: float,
    strain: Floats,
    state: Floats,
    advance: bool,
    out: Floats,
    history: Floats,
    response: Floats,
) -> None:
    """Update the `rows` of `strain`, (points, 6, cases), whose shears are times sqrt(2).

    `state` is (points, slots, cases): the frames of temperature, the initial thermal strain,
    then the history. `out` takes the new history if `advance` is set, and otherwise the stress.
    The last two are scratch.
    """
    cases, half, frames = strain.shape[2], 0.5**0.5, len(amplitudes)
    for k in range(len(rows)):
        for first in range(0, cases, WIDTH):
            place = at(rows, k) * 6 * cases + first
            i = at(rows, k) * state.shape[1] * cases + first
            for slot in range(state.shape[1]):  # of the next point, which is most often wanted next
                prefetch(state, i + (state.shape[1] + slot) * cases)
            for component in range(6, 12):
                prefetch(strain, place + component * cases)
                prefetch(out, place + component * cases)
            for slot in range(len(history)):
                store(history, slot * WIDTH, load(state, i + (frames + 1 + slot) * cases))
            e = read_tensor((strain, place, cases), 0)
            tensor = e[0], e[1], e[2], half * e[3], half * e[4], half * e[5]
            T = _temperature(state, i, cases, amplitudes)
            initial = load(state, i + frames * cases)
            own, answer = (history, 0, WIDTH), (response, 0, WIDTH)
            update(law, table, tensor, T, initial, duration, own, own, answer)
            if advance:
                for slot in range(len(history)):
                    store(out, i + (frames + 1 + slot) * cases, load(history, slot * WIDTH))
            else:
                s = read_tensor(answer, STRESS)
                mandel = s[0], s[1], s[2], 2 * half * s[3], 2 * half * s[4], 2 * half * s[5]
                write_tensor((out, place, cases), 0, mandel)


@inlined
def _add_forces(packs: Packs, pack: int, k: int, response: Floats, forces: Floats) -> None:
    points, size = len(packs.temperature_shapes), packs.nodes.shape[1]
    shear = like(response, 0)
    for q in range(points):
        weight = at(packs.weights, (pack * points + q) * WIDTH + k)
        shear += weight * read(slots_of(response, q, response_size(packs.law)), SHEAR)
    for a in range(size):
        x, y, z = nodal_force(packs, pack, k, response, a)
        i = 4 * WIDTH * at(packs.nodes, (pack * size + a) * WIDTH + k)
        for value in (x, y, z, shear):
            store(forces, i, load(forces, i) + value)
            i += WIDTH


@inlined
def _interpolate(packs: Packs, pack: int, k: int, frames: Floats, heated: Floats) -> None:
    """From (nodes, frames, 16) to one element's (points, frames, 16)."""
    (points, nodes), count = packs.temperature_shapes.shape, frames.shape[1]
    for q in range(points):
        for frame in range(count):
            T = like(frames, 0)
            for a in range(nodes):
                node = at(packs.nodes, (pack * packs.nodes.shape[1] + a) * WIDTH + k)
                T += at(packs.temperature_shapes, q * nodes + a) * load(
                    frames, (node * count + frame) * WIDTH
                )
            store(heated, (q * count + frame) * WIDTH, T)


@kernel
def recover(
    first: int,
    last: int,
    packs: Packs,
    points: Ints,
    displacement: Floats,
    frames: Floats,
    amplitudes: Floats,
    durations: Floats,
    watched: Ints,
    whole: bool,
    final: bool,
    quantities: Tag,
    state: Floats,
    forces: Floats,
    kept: Floats,
    u: Floats,
    heated: Floats,
    temperatures: Floats,
    response: Floats,
) -> None:
    """Integrate the material of a range of a group's elements through some steps.

    `displacement` is (unknowns, steps, 16 or 1) and `frames` (nodes, frames, 16). `state` is
    (elements, points, slots, 16), or one element's if these steps are the `whole` history. A step
    with `watched` of 0 or more adds the nodal forces, and the shear stiffness times the volume
    around each node, to that row of `forces`, (rows, nodes, 4, 16). The `quantities` accumulate
    in `kept`, (slots, all points, 16); `final` says that these steps end the history. The last four
    are scratch.
    """
    size, steps, alone = packs.nodes.shape[1], len(durations), displacement.shape[2] == 1
    for element in range(first, last):
        pack, k = divmod(element, WIDTH)
        own = state[0 if whole else element]
        if whole:
            for i in range(0, own.size, WIDTH):
                store(own, i, like(own, 0))
        _interpolate(packs, pack, k, frames, heated)
        for step in range(steps):
            for a in range(size):
                node = at(packs.nodes, (pack * size + a) * WIDTH + k)
                for axis in range(3):
                    i = (3 * node + axis) * steps + step
                    value = like(u, at(displacement, i)) if alone else load(displacement, i * WIDTH)
                    store(u, (3 * a + axis) * WIDTH, value)
            for q in range(len(own)):
                i = q * frames.shape[1] * WIDTH
                store(temperatures, q * WIDTH, _temperature(heated, i, WIDTH, amplitudes[step]))
            respond(packs, pack, k, u, temperatures, durations[step], own, own, response)
            if watched[step] >= 0:
                _add_forces(packs, pack, k, response, forces[watched[step]])
            ended = final and step == steps - 1
            for q in range(len(own)):
                point = point_at(packs, q, own, response, temperatures, durations[step])
                slots = kept, at(points, element * len(own) + q) * WIDTH, kept.shape[1] * WIDTH
                accumulate(quantities, point, slots, ended)
