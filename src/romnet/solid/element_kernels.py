"""Element integrals around the constitutive routine.

Geometry is stored in packs of 16 elements, the element being the last axis. The full solver puts
one pack in the lanes; the recovery of reduced solutions puts 16 cases there and takes one element
of a pack at a time. `member` is None in the first case and that element in the second.
"""

from typing import NamedTuple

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
    sqrt,
    store,
)
from romnet.compute.tags import Tag
from romnet.materials.point import (
    ACCUMULATED,
    BULK,
    PLASTIC,
    SHEAR,
    STRESS,
    TERM_SIZE,
    TERMS,
    response_size,
    update,
)
from romnet.materials.tensors import Slots, Tensor, read, read_tensor, shifted
from romnet.quantities.quantity import Point
from romnet.quantities.request import accumulate


class Packs(NamedTuple):
    """Elements of one kind and material. The last pack is filled with weightless copies."""

    nodes: Ints  # (packs, nodes, 16)
    gradients: Floats  # (packs, points, nodes, 3, 16) of the shape functions
    dilatation: Floats  # the same, or no packs: what B-bar adds to each normal strain
    weights: Floats  # (packs, points, 16)
    initial_strain: Floats  # (packs, points, 16)
    temperature_shapes: Floats  # (points, first nodes): from nodal temperatures to the points
    table: Floats  # of the material's coefficients
    law: Tag


@inlined
def _geometry(array: Floats, index: int, member: int | None) -> Vector:
    if member is None:
        return load(array, index * WIDTH)
    return like(array, at(array, index * WIDTH + member))


@inlined
def _triple(array: Floats, index: int, member: int | None) -> Tensor:
    first, second = _geometry(array, index, member), _geometry(array, index + 1, member)
    return first, second, _geometry(array, index + 2, member)


@inlined
def _strain(packs: Packs, point: int, member: int | None, u: Floats) -> Tensor:
    size = packs.nodes.shape[1]
    xx = yy = zz = xy = xz = yz = yx = zx = zy = added = like(u, 0)
    for a in range(size):
        gx, gy, gz = _triple(packs.gradients, 3 * (point * size + a), member)
        ux, uy, uz = _triple(u, 3 * a, None)
        xx, xy, xz = xx + gx * ux, xy + gy * ux, xz + gz * ux
        yx, yy, yz = yx + gx * uy, yy + gy * uy, yz + gz * uy
        zx, zy, zz = zx + gx * uz, zy + gy * uz, zz + gz * uz
        if len(packs.dilatation):
            gx, gy, gz = _triple(packs.dilatation, 3 * (point * size + a), member)
            added += gx * ux + gy * uy + gz * uz
    return shifted((xx, yy, zz, 0.5 * (xy + yx), 0.5 * (xz + zx), 0.5 * (yz + zy)), added)


@inlined
def _dot(t: Tensor, g: Tensor) -> Tensor:
    return (
        t[0] * g[0] + t[3] * g[1] + t[4] * g[2],
        t[3] * g[0] + t[1] * g[1] + t[5] * g[2],
        t[4] * g[0] + t[5] * g[1] + t[2] * g[2],
    )


@inlined
def slots_of(array: Floats, q: int, size: int) -> Slots:
    """Those of the point `q` in one element's (points, size, 16)."""
    return array, q * size * WIDTH, WIDTH


@inlined
def respond(
    packs: Packs,
    pack: int,
    member: int | None,
    u: Floats,
    temperatures: Floats,
    duration: float,
    old: Floats,
    new: Floats,
    response: Floats,
) -> None:
    """Update the points of one element, whose arrays `old`, `new` and `response` are."""
    points = len(packs.temperature_shapes)
    for q in range(points):
        T, point = load(temperatures, q * WIDTH), pack * points + q
        strain = _strain(packs, point, member, u)
        initial = _geometry(packs.initial_strain, point, member)
        before, after = slots_of(old, q, old.shape[1]), slots_of(new, q, old.shape[1])
        answer = slots_of(response, q, response_size(packs.law))
        update(packs.law, packs.table, strain, T, initial, duration, before, after, answer)


@inlined
def nodal_force(packs: Packs, pack: int, member: int | None, response: Floats, a: int) -> Tensor:
    points, size = len(packs.temperature_shapes), packs.nodes.shape[1]
    x = y = z = like(response, 0)
    for q in range(points):
        point = pack * points + q
        weight = _geometry(packs.weights, point, member)
        stress = read_tensor(slots_of(response, q, response_size(packs.law)), STRESS)
        f = _dot(stress, _triple(packs.gradients, 3 * (point * size + a), member))
        x, y, z = x + weight * f[0], y + weight * f[1], z + weight * f[2]
        if len(packs.dilatation):
            weight *= stress[0] + stress[1] + stress[2]
            f = _triple(packs.dilatation, 3 * (point * size + a), member)
            x, y, z = x + weight * f[0], y + weight * f[1], z + weight * f[2]
    return x, y, z


@kernel
def element_forces(
    start: int,
    stop: int,
    packs: Packs,
    displacement: Floats,
    duration: float,
    old: Floats,
    new: Floats,
    response: Floats,
    forces: Floats,
    temperatures: Floats,
) -> None:
    """Fill `new`, `response` and `forces`, (packs, nodes, 3, 16)."""
    size = packs.nodes.shape[1]
    for pack in range(start, stop):
        local, hot = forces[pack], temperatures[pack]
        for a in range(size):
            for k in range(WIDTH):
                node = at(packs.nodes, (pack * size + a) * WIDTH + k)
                for axis in range(3):
                    put(local, (3 * a + axis) * WIDTH + k, at(displacement, 3 * node + axis))
        answer = response[pack]
        respond(packs, pack, None, local, hot, duration, old[pack], new[pack], answer)
        for a in range(size):
            _store_triple(local, 3 * a, nodal_force(packs, pack, None, answer, a))


@inlined
def point_at(
    packs: Packs, q: int, state: Floats, response: Floats, temperatures: Floats, duration: float
) -> Point:
    """What quantities see of the point `q`, from one element's arrays."""
    own, answer = (
        slots_of(state, q, state.shape[1]),
        slots_of(response, q, response_size(packs.law)),
    )
    stress, T = read_tensor(answer, STRESS), load(temperatures, q * WIDTH)
    return Point(stress, read_tensor(own, PLASTIC), read(own, ACCUMULATED), T, duration)


@kernel
def accumulate_packs(
    quantities: Tag,
    packs: Packs,
    duration: float,
    state: Floats,
    response: Floats,
    temperatures: Floats,
    kept: Floats,
) -> None:
    """Add a converged step to `kept`, (packs, points, slots, 16)."""
    for pack in range(len(kept)):
        for q in range(kept.shape[1]):
            point = point_at(packs, q, state[pack], response[pack], temperatures[pack], duration)
            accumulate(quantities, point, slots_of(kept[pack], q, kept.shape[2]), True)


@kernel
def sum_forces(nodes: Ints, forces: Floats, total: Floats) -> None:
    for row in range(nodes.size // WIDTH):
        for k in range(WIDTH):
            dof = 3 * at(nodes, row * WIDTH + k)
            for axis in range(3):
                put(
                    total,
                    dof + axis,
                    at(total, dof + axis) + at(forces, (3 * row + axis) * WIDTH + k),
                )


@inlined
def _outer(block: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """block + a x b, row by row."""
    return (
        block[0] + a[0] * b[0],
        block[1] + a[0] * b[1],
        block[2] + a[0] * b[2],
        block[3] + a[1] * b[0],
        block[4] + a[1] * b[1],
        block[5] + a[1] * b[2],
        block[6] + a[2] * b[0],
        block[7] + a[2] * b[1],
        block[8] + a[2] * b[2],
    )


@inlined
def _scaled(c: Vector, g: Tensor) -> Tensor:
    return c * g[0], c * g[1], c * g[2]


@inlined
def _plus(a: Tensor, c: Vector, b: Tensor) -> Tensor:
    return a[0] + c * b[0], a[1] + c * b[1], a[2] + c * b[2]


@inlined
def _terms(packs: Packs) -> int:
    return (response_size(packs.law) - TERMS) // TERM_SIZE


@inlined
def _store_triple(array: Floats, index: int, g: Tensor) -> None:
    store(array, index * WIDTH, g[0])
    store(array, (index + 1) * WIDTH, g[1])
    store(array, (index + 2) * WIDTH, g[2])


@inlined
def _prepare_stiffness(packs: Packs, pack: int, response: Floats, vectors: Floats) -> None:
    """For each node and point, the vectors whose outer products make the stiffness.

    With g the gradient, v its B-bar projection and m = n g + tr(n) (v - g) / 3, two nodes get
    shear (g_b x g_a + g_a . g_b 1 - 2/3 g_a x g_b) + bulk v_a x v_b - sum softening m_a x m_b.
    """
    points, size = len(packs.temperature_shapes), packs.nodes.shape[1]
    count = _terms(packs)
    for q in range(points):
        point, answer = pack * points + q, slots_of(response, q, response_size(packs.law))
        weight = load(packs.weights, point * WIDTH)
        shear, bulk = sqrt(weight * read(answer, SHEAR)), sqrt(weight * read(answer, BULK))
        for a in range(size):
            g = _triple(packs.gradients, 3 * (point * size + a), None)
            d = like(shear, 0), like(shear, 0), like(shear, 0)
            if len(packs.dilatation):
                d = _triple(packs.dilatation, 3 * (point * size + a), None)
            first = 6 * (1 + count) * (a * points + q)
            _store_triple(vectors, first, _scaled(shear, g))
            _store_triple(vectors, first + 3, _scaled(bulk, _plus(g, like(shear, 3), d)))
            for term in range(count):
                softening = weight * read(answer, TERMS + TERM_SIZE * term)
                n = read_tensor(answer, TERMS + TERM_SIZE * term + 1)
                m = _plus(_dot(n, g), n[0] + n[1] + n[2], d)
                _store_triple(vectors, first + 6 * term + 6, m)
                _store_triple(vectors, first + 6 * term + 9, _scaled(0 - softening, m))


@inlined
def _stiffness_block(packs: Packs, vectors: Floats, a: int, b: int, block: Floats) -> None:
    zero, points, count = like(vectors, 0), len(packs.temperature_shapes), _terms(packs)
    k = gg = (zero, zero, zero, zero, zero, zero, zero, zero, zero)
    for q in range(points):
        i, j = 6 * (1 + count) * (a * points + q), 6 * (1 + count) * (b * points + q)
        gg = _outer(gg, _triple(vectors, i, None), _triple(vectors, j, None))
        k = _outer(k, _triple(vectors, i + 3, None), _triple(vectors, j + 3, None))
        for term in range(6, 6 + 6 * count, 6):
            k = _outer(k, _triple(vectors, i + term, None), _triple(vectors, j + term + 3, None))
    trace = gg[0] + gg[4] + gg[8]
    for i in range(3):
        for j in range(3):
            value = k[3 * i + j] + gg[3 * j + i] - 2 / 3 * gg[3 * i + j]
            store(block, (3 * i + j) * WIDTH, value + trace if i == j else value)


@inlined
def _add(data: Floats, slot: int, block: Floats, k: int, turned: int) -> None:
    """Add lane k of a block, transposed if `turned` is -1."""
    down, across = (3 + 2 * turned) * WIDTH, (1 - 2 * turned) * WIDTH
    for i in range(3):
        for j in range(3):
            entry = 9 * slot + 3 * i + j
            put(data, entry, at(data, entry) + at(block, down * i + across * j + k))


@kernel
def add_stiffness(
    start: int,
    stop: int,
    chosen: Ints,
    packs: Packs,
    response: Floats,
    slots: Ints,
    data: Floats,
    vectors: Floats,
    block: Floats,
) -> None:
    """Add the `chosen` packs to the blocks `start` to `stop` of a symmetric matrix.

    See `blocks.find_slots` for `slots`. The last two are scratch. A collapsed element, which
    names a node twice, adds both the pair and its transpose to that node's diagonal block.
    """
    size = packs.nodes.shape[1]
    for pack in chosen:
        _prepare_stiffness(packs, pack, response[pack], vectors)
        pair = pack * slots.shape[1] * WIDTH
        for a in range(size):
            for b in range(a, size):
                for k in range(WIDTH):
                    slot = at(slots, pair + k)
                    prefetch(data, 9 * (slot ^ (slot >> 31)) + 4)
                _stiffness_block(packs, vectors, a, b, block)
                for k in range(WIDTH):
                    slot = at(slots, pair + k)
                    turned = slot >> 31
                    if start <= (slot := slot ^ turned) < stop:
                        _add(data, slot, block, k, turned)
                        nodes = pack * size * WIDTH + k
                        if a < b and at(packs.nodes, nodes + a * WIDTH) == at(
                            packs.nodes, nodes + b * WIDTH
                        ):
                            _add(data, slot, block, k, -1)
                pair += WIDTH
