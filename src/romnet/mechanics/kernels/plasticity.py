"""The constitutive routine of every solver: von Mises flow by backward Euler, 16 points at once.

Tensors are 6-tuples xx, yy, zz, xy, xz, yz of true components. With xi = s - sum X the deviator
less the backstresses, the increment dp of accumulated plastic strain solves

    |xi_trial(dp)| - (3 G + sum C / (1 + gamma dp)) dp - s_y - R(p + dp) - K (dp / dt)^(1/n) = 0,

and the tangent is bulk 1 x 1 + 2 shear I_dev - softening n x n. It is exact but for the
unsymmetric term of Chaboche's recall, which is left out.

Norton's law holds for the rate at the end of the step, for which backward Euler takes the mean rate
m = dp / dt. To second order it is m exp(2 w (m - m0) / (m + m0)), with m0 the mean rate of the step
before and w = dt / (dt + dt0). This is the backward difference formula BDF2 on the logarithm of the
rate, with a bounded factor: creep never runs backward, and relaxation neither overshoots nor rings.
With it, recall is integrated exactly along the direction of flow: exp(-gamma dp) of a backstress is
left, where backward Euler leaves 1 / (1 + gamma dp).
"""

from romnet.arrays import Floats
from romnet.lanes import (
    WIDTH,
    Vector,
    absolute,
    at,
    exp,
    floor,
    gather,
    inlined,
    is_double,
    like,
    load,
    log,
    maximum,
    minimum,
    some,
    sqrt,
    store,
    where,
)

Tensor = tuple[Vector, ...]

# A law is a flat array: this header, one row for each interval of temperature, then the strains
# and values of the hardening table. A row holds its first temperature, the curvature of the
# thermal strain, and the value and slope of each coefficient.
ROWS, ROW_SIZE, BACKSTRESSES, TABLE_SIZE, YIELDS, CREEPS, SECOND_ORDER, HEADER = range(8)
YOUNG, POISSON, THERMAL, YIELD, LINEAR, SATURATION, RATE, TABLE_ROW, DRAG, EXPONENT, MODULUS = (
    range(2, 24, 2)
)
# The state and the response of a point, in vectors of WIDTH.
# Second-order creep keeps dp and dt of the last step after the backstresses.
PLASTIC, ACCUMULATED, KINEMATIC = 0, 6, 7
STRESS, BULK, SHEAR, SOFTENING, NORMAL, RESPONSE = 0, 6, 7, 8, 9, 15

ELASTIC = -1.0  # a duration that asks for the trial state, with no flow
_LEAST_SLOPE = 1e-5  # of the shear modulus: keeps the tangent of perfect plasticity regular
_MOST_GROWTH = 2.5  # of a step over the one before, beyond which that says too little of its rate


@inlined
def load_tensor(array: Floats, i: int, stride: int) -> Tensor:
    return (
        load(array, i),
        load(array, i + stride),
        load(array, i + 2 * stride),
        load(array, i + 3 * stride),
        load(array, i + 4 * stride),
        load(array, i + 5 * stride),
    )


@inlined
def store_tensor(array: Floats, i: int, stride: int, t: Tensor) -> None:
    store(array, i, t[0])
    store(array, i + stride, t[1])
    store(array, i + 2 * stride, t[2])
    store(array, i + 3 * stride, t[3])
    store(array, i + 4 * stride, t[4])
    store(array, i + 5 * stride, t[5])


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
def _rows(law: Floats, T: Vector) -> tuple[int, int, int]:
    """Where the rows that the lanes' temperatures span start and stop, and a row's size."""
    size = int(at(law, ROW_SIZE))
    end = HEADER + int(at(law, ROWS)) * size
    start = HEADER
    while start + size < end and not some(at(law, start + size) > T):
        start += size
    stop = start + size
    while stop < end and some(T - at(law, stop) >= 0):
        stop += size
    return start, stop, size


@inlined
def _coefficient(law: Floats, rows: tuple[int, int, int], column: int, T: Vector) -> Vector:
    row, stop, size = rows
    value = at(law, row + column) + at(law, row + column + 1) * (T - at(law, row))
    while row + size < stop:
        row += size
        rise = T - at(law, row)
        value = where(rise >= 0, at(law, row + column) + at(law, row + column + 1) * rise, value)
    return value


@inlined
def _common_in_row(law: Floats, row: int, T: Vector) -> Tensor:
    rise = T - at(law, row)
    expansion = at(law, row + THERMAL + 1) + at(law, row + 1) * rise
    return (
        at(law, row + YOUNG) + at(law, row + YOUNG + 1) * rise,
        at(law, row + POISSON) + at(law, row + POISSON + 1) * rise,
        at(law, row + THERMAL) + expansion * rise,
        at(law, row + YIELD) + at(law, row + YIELD + 1) * rise,
        at(law, row + LINEAR) + at(law, row + LINEAR + 1) * rise,
        at(law, row + SATURATION) + at(law, row + SATURATION + 1) * rise,
        at(law, row + RATE) + at(law, row + RATE + 1) * rise,
    )


@inlined
def _common(law: Floats, rows: tuple[int, int, int], T: Vector) -> Tensor:
    """The coefficients YOUNG to RATE, which every point needs, in one pass over the rows."""
    row, stop, size = rows
    a = _common_in_row(law, row, T)
    while row + size < stop:
        row += size
        b, inside = _common_in_row(law, row, T), T - at(law, row) >= 0
        a = (
            where(inside, b[0], a[0]),
            where(inside, b[1], a[1]),
            where(inside, b[2], a[2]),
            where(inside, b[3], a[3]),
            where(inside, b[4], a[4]),
            where(inside, b[5], a[5]),
            where(inside, b[6], a[6]),
        )
    return a


@inlined
def _tabulated(law: Floats, position: Vector, p: Vector) -> tuple[Vector, Vector]:
    """R and dR/dp from the hardening table, `position` rows down. Its size is a power of two."""
    size = int(at(law, TABLE_SIZE))
    strains = HEADER + int(at(law, ROWS) * at(law, ROW_SIZE))
    index, jump = like(p, 0), size // 2
    while jump:
        index = where(p >= gather(law, strains + jump, index), index + jump, index)
        jump //= 2
    row = floor(maximum(position, 0))
    value, slope = like(p, 0), like(p, 0)
    for below in range(2):
        share = position - row if below else 1 - (position - row)
        cell = 2 * ((row + below) * size + index)
        value += share * gather(law, strains + size, cell)
        slope += share * gather(law, strains + size + 1, cell)
    return value + slope * (p - gather(law, strains, index)), slope


@inlined
def _recalled(law: Floats, x: Vector) -> tuple[Vector, Vector, Vector]:
    """The shares that recall leaves of a backstress and of its gain, and the slope of the first."""
    if at(law, SECOND_ORDER) > 0:
        kept = exp(0 - x)
        return kept, where(x > 0.01, (1 - kept) / maximum(x, 0.01), 1 - x * (0.5 - x / 6)), kept
    kept = 1 / (1 + x)
    return kept, kept, kept * kept


@inlined
def _relative(
    law: Floats, rows: tuple[int, int, int], T: Vector, s: Tensor, dp: Vector, old: Floats, i: int
) -> tuple[Tensor, Tensor, Vector, Vector]:
    """xi_trial(dp), its derivative, and the kinematic hardening over dp with its derivative."""
    change, hardening, slope = times(like(dp, 0), s), like(dp, 0), like(dp, 0)
    for k in range(int(at(law, BACKSTRESSES))):
        recall = _coefficient(law, rows, MODULUS + 4 * k + 2, T)
        kept, gained, fading = _recalled(law, recall * dp)
        modulus = _coefficient(law, rows, MODULUS + 4 * k, T)
        a = load_tensor(old, i + (KINEMATIC + 6 * k) * WIDTH, WIDTH)
        s = plus(s, -2 / 3 * modulus * kept, a)
        change = plus(change, 2 / 3 * modulus * recall * fading, a)
        hardening += modulus * gained * dp
        slope += modulus * fading
    return s, change, hardening, slope


@inlined
def update(
    law: Floats,
    strain: Tensor,
    T: Vector,
    initial_strain: Vector,
    duration: float,
    old: Floats,
    new: Floats,
    i: int,
    response: Floats,
    r: int,
) -> None:
    """Take the state old[i:] to new[i:], which may be the same array, and fill response[r:].

    `initial_strain` is the thermal strain at the initial temperature, and `duration` the time that
    Norton's law sees.
    """
    rows = _rows(law, T)
    E, nu, thermal, s_y, H, Q, b = _common(law, rows, T)
    compliance = E / ((1 + nu) * (1 - 2 * nu))
    G, bulk = compliance * (0.5 - nu), compliance * (1 + nu) * (1 / 3)
    trace = strain[0] + strain[1] + strain[2]
    plastic, p = load_tensor(old, i, WIDTH), load(old, i + ACCUMULATED * WIDTH)
    s = times(2 * G, plus(shifted(strain, trace * (-1 / 3)), like(T, -1), plastic))

    backstresses = int(at(law, BACKSTRESSES))
    viscous = at(law, CREEPS) > 0 and duration > 0
    second_order = at(law, CREEPS) * at(law, SECOND_ORDER) > 0
    last = i + (KINEMATIC + 6 * backstresses) * WIDTH
    dp, shear, softening, normal = like(T, 0), G, like(T, 0), s
    if duration >= 0 and (viscous or at(law, YIELDS) > 0):
        tolerance = 1e-8 if is_double(T) else 1e-4
        drag, exponent, low, high, flows = dp, dp, dp, dp, dp > 0
        if viscous:
            drag, exponent = _coefficient(law, rows, DRAG, T), _coefficient(law, rows, EXPONENT, T)
        weight, expected, power = dp, dp, exponent  # w, m0 dt, and d log(dp) / d log(stress)
        if viscous and second_order:
            before = load(old, last + WIDTH)
            weight = where(_MOST_GROWTH * before > duration, duration / (duration + before), 0)
            expected = load(old, last) * duration / maximum(before, duration / _MOST_GROWTH)
        xi, size, stiffness = s, dp, dp
        for iteration in range(60):
            decay = Q * exp(0 - b * (p + dp))
            resistance, slope = s_y + H * (p + dp) + (Q - decay), H + b * decay
            if at(law, TABLE_SIZE) > 0:
                value, rise = _tabulated(law, _coefficient(law, rows, TABLE_ROW, T), p + dp)
                resistance, slope = resistance + value, slope + rise
            if backstresses:
                xi, change, value, rise = _relative(law, rows, T, s, dp, old, i)
                size = sqrt(1.5 * contract(xi, xi) + 1e-30)
                resistance += value
                slope += rise - 1.5 * contract(xi, change) / size
            elif iteration == 0:
                size = sqrt(1.5 * contract(s, s) + 1e-30)
            excess = size - 3 * G * dp - resistance
            if iteration == 0:
                flows = excess > 0
                if not some(flows):
                    break
                high = (size + s_y + Q) / G
                if viscous:  # start from an upper bound: from there Newton's steps are monotonic
                    free = exponent * log(maximum(excess / drag, 1e-30))
                    free = duration * exp(free + 2 * weight)
                    flows = flows & (free > 1e-25)
                    dp = where(flows, minimum(free, excess / (3 * G)), 0)
                    continue
            if viscous:  # Newton on the viscous stress, in which the equation is smooth
                rate = maximum(dp, 1e-30)
                value = log(rate / duration)
                if second_order:
                    rise = (rate - expected) / (rate + expected)
                    value += 2 * weight * rise
                    power = exponent / (1 + weight * (1 - rise * rise))
                value = drag * exp(value / exponent)
                excess, slope = excess - value, slope + value / (power * rate)
            stiffness = 3 * G + maximum(slope, _LEAST_SLOPE * G)
            step = excess / maximum(3 * G + slope, 0.1 * G)
            if viscous:
                rate = maximum(dp, 1e-30)
                step = dp * exp(power * log(maximum(1 + step / (power * rate), 0.1))) - dp
            low, high = where(excess > 0, dp, low), where(excess > 0, high, dp)
            inside = (dp + step >= low) & (high >= dp + step)
            dp = where(flows, where(inside, dp + step, 0.5 * (low + high)), 0)
            if not some(flows & (absolute(excess) > tolerance * size)):
                break

        if some(flows):
            if backstresses:
                xi = _relative(law, rows, T, s, dp, old, i)[0]
                size = sqrt(1.5 * contract(xi, xi) + 1e-30)
            inverse = 1 / size
            normal = times(1.5**0.5 * inverse, xi)
            s = plus(s, -(6**0.5) * G * dp, normal)
            plastic = plus(plastic, 1.5**0.5 * dp, normal)
            relaxed = 3 * G * dp * inverse
            shear = G * maximum(1 - relaxed, _LEAST_SLOPE)
            softening = where(flows, 2 * (shear - G + 3 * G * G / stiffness), 0)

    store_tensor(new, i, WIDTH, plastic)
    store(new, i + ACCUMULATED * WIDTH, p + dp)
    for k in range(backstresses):
        j = i + (KINEMATIC + 6 * k) * WIDTH
        kept, gained, _ = _recalled(law, _coefficient(law, rows, MODULUS + 4 * k + 2, T) * dp)
        left = times(kept, load_tensor(old, j, WIDTH))
        store_tensor(new, j, WIDTH, plus(left, 1.5**0.5 * dp * gained, normal))
    if second_order:
        store(new, last, dp)
        store(new, last + WIDTH, like(T, duration))
    store_tensor(response, r, WIDTH, shifted(s, bulk * (trace - 3 * (thermal - initial_strain))))
    store(response, r + BULK * WIDTH, bulk)
    store(response, r + SHEAR * WIDTH, shear)
    store(response, r + SOFTENING * WIDTH, softening)
    store_tensor(response, r + NORMAL * WIDTH, WIDTH, normal)
