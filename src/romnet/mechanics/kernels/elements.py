"""Element integrals around the constitutive routine.

Geometry is stored in packs of 16 elements, the element being the last axis. The full solver puts
one pack in the lanes; the recovery of reduced solutions puts 16 fields there and takes one element
of a pack at a time. `member` is None in the first case and that element in the second.
"""

from typing import NamedTuple

from romnet.arrays import Floats, Ints
from romnet.lanes import (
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
from romnet.mechanics.kernels.plasticity import (
    BULK,
    NORMAL,
    RESPONSE,
    SHEAR,
    SOFTENING,
    Tensor,
    load_tensor,
    shifted,
    update,
)


class Packs(NamedTuple):
    """Elements of one kind and material. The last pack is filled with weightless copies."""

    nodes: Ints  # (packs, nodes, 16)
    gradients: Floats  # (packs, points, nodes, 3, 16) of the shape functions
    dilatation: Floats  # the same, or no packs: what the projected trace adds to each normal strain
    weights: Floats  # (packs, points, 16)
    initial_strain: Floats  # (packs, points, 16)
    heat: Floats  # (points, first nodes): from nodal temperatures to the points
    law: Floats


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
    points = len(packs.heat)
    for q in range(points):
        T, point = load(temperatures, q * WIDTH), pack * points + q
        strain = _strain(packs, point, member, u)
        initial = _geometry(packs.initial_strain, point, member)
        i, r = q * old.shape[1] * WIDTH, q * RESPONSE * WIDTH
        update(packs.law, strain, T, initial, duration, old, new, i, response, r)


@inlined
def nodal_force(packs: Packs, pack: int, member: int | None, response: Floats, a: int) -> Tensor:
    points, size = len(packs.heat), packs.nodes.shape[1]
    x = y = z = like(response, 0)
    for q in range(points):
        point = pack * points + q
        weight = _geometry(packs.weights, point, member)
        stress = load_tensor(response, q * RESPONSE * WIDTH, WIDTH)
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
def _store_triple(array: Floats, index: int, g: Tensor) -> None:
    store(array, index * WIDTH, g[0])
    store(array, (index + 1) * WIDTH, g[1])
    store(array, (index + 2) * WIDTH, g[2])


@inlined
def _prepare_stiffness(packs: Packs, pack: int, response: Floats, terms: Floats) -> None:
    """For each node and point, the vectors whose outer products make the stiffness.

    With g the gradient, v the projected gradient and m = n g, a pair of nodes gets
    shear (g_b x g_a + g_a . g_b 1 - 2/3 g_a x g_b) + bulk v_a x v_b - softening m_a x m_b.
    """
    points, size = len(packs.heat), packs.nodes.shape[1]
    for q in range(points):
        point, r = pack * points + q, q * RESPONSE * WIDTH
        weight = load(packs.weights, point * WIDTH)
        shear = sqrt(weight * load(response, r + SHEAR * WIDTH))
        bulk = sqrt(weight * load(response, r + BULK * WIDTH))
        softening = weight * load(response, r + SOFTENING * WIDTH)
        normal = load_tensor(response, r + NORMAL * WIDTH, WIDTH)
        for a in range(size):
            g = v = _triple(packs.gradients, 3 * (point * size + a), None)
            if len(packs.dilatation):
                d = _triple(packs.dilatation, 3 * (point * size + a), None)
                v = g[0] + 3 * d[0], g[1] + 3 * d[1], g[2] + 3 * d[2]
            m, first = _dot(normal, g), 12 * (a * points + q)
            _store_triple(terms, first, _scaled(shear, g))
            _store_triple(terms, first + 3, _scaled(bulk, v))
            _store_triple(terms, first + 6, m)
            _store_triple(terms, first + 9, _scaled(0 - softening, m))


@inlined
def _stiffness_block(terms: Floats, points: int, a: int, b: int, block: Floats) -> None:
    zero = like(terms, 0)
    k = gg = (zero, zero, zero, zero, zero, zero, zero, zero, zero)
    for q in range(points):
        i, j = 12 * (a * points + q), 12 * (b * points + q)
        gg = _outer(gg, _triple(terms, i, None), _triple(terms, j, None))
        k = _outer(k, _triple(terms, i + 3, None), _triple(terms, j + 3, None))
        k = _outer(k, _triple(terms, i + 6, None), _triple(terms, j + 9, None))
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
    terms: Floats,
    block: Floats,
) -> None:
    """Add the `chosen` packs to the blocks `start` to `stop` of a symmetric matrix.

    See `blocks.find_slots` for `slots`. The last two are scratch. A collapsed element, which
    names a node twice, adds both the pair and its transpose to that node's diagonal block.
    """
    points, size = len(packs.heat), packs.nodes.shape[1]
    for pack in chosen:
        _prepare_stiffness(packs, pack, response[pack], terms)
        pair = pack * slots.shape[1] * WIDTH
        for a in range(size):
            for b in range(a, size):
                for k in range(WIDTH):
                    slot = at(slots, pair + k)
                    prefetch(data, 9 * (slot ^ (slot >> 31)) + 4)
                _stiffness_block(terms, points, a, b, block)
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
