"""Von Mises flow by radial return (backward Euler), 16 points at once.

With xi = s - sum X the deviator less the backstresses, the increment dp of accumulated plastic
strain solves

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

from romnet.compute.lanes import (
    Vector,
    absolute,
    exp,
    floor,
    gather,
    inlined,
    is_double,
    like,
    log,
    maximum,
    minimum,
    some,
    sqrt,
    where,
)
from romnet.materials.point import ACCUMULATED, BULK, OWN_STATE, PLASTIC, SHEAR, STRESS, TERMS
from romnet.materials.table import CONSTANTS, Lookup, coefficient, constant, first_six
from romnet.materials.tensors import (
    Slots,
    Tensor,
    contract,
    deviator,
    plus,
    read,
    read_tensor,
    shifted,
    times,
    write,
    write_tensor,
)

# The order of `VonMises.coefficients` after its first six, and of `VonMises.constants`.
TABLE_ROW, DRAG, EXPONENT, MODULUS, RECALL = range(6, 11)
YIELDS, CREEPS, SECOND_ORDER, BACKSTRESSES, TABLE_SIZE = range(5)

_LEAST_SLOPE = 1e-5  # of the shear modulus: keeps the tangent of perfect plasticity regular
_MOST_GROWTH = 2.5  # of a step over the one before, beyond which that says too little of its rate


@inlined
def _tabulated(here: Lookup, position: Vector, p: Vector) -> tuple[Vector, Vector]:
    """R and dR/dp from the hardening table, `position` rows down. Its size is a power of two."""
    table, size, strains = here[0], int(constant(here, TABLE_SIZE)), CONSTANTS + TABLE_SIZE + 1
    index, jump = like(p, 0), size // 2
    while jump:
        index = where(p >= gather(table, strains + jump, index), index + jump, index)
        jump //= 2
    row = floor(maximum(position, 0))
    value, slope = like(p, 0), like(p, 0)
    for below in range(2):
        share = position - row if below else 1 - (position - row)
        cell = 2 * ((row + below) * size + index)
        value += share * gather(table, strains + size, cell)
        slope += share * gather(table, strains + size + 1, cell)
    return value + slope * (p - gather(table, strains, index)), slope


@inlined
def _recalled(here: Lookup, x: Vector) -> tuple[Vector, Vector, Vector]:
    """The shares that recall leaves of a backstress and of its gain, and the slope of the first."""
    if constant(here, SECOND_ORDER) > 0:
        kept = exp(0 - x)
        return kept, where(x > 0.01, (1 - kept) / maximum(x, 0.01), 1 - x * (0.5 - x / 6)), kept
    kept = 1 / (1 + x)
    return kept, kept, kept * kept


@inlined
def _relative(
    here: Lookup, s: Tensor, dp: Vector, old: Slots
) -> tuple[Tensor, Tensor, Vector, Vector]:
    """xi_trial(dp), its derivative, and the kinematic hardening over dp with its derivative."""
    change, hardening, slope = times(like(dp, 0), s), like(dp, 0), like(dp, 0)
    for k in range(int(constant(here, BACKSTRESSES))):
        recall = coefficient(here, RECALL + 2 * k)
        kept, gained, fading = _recalled(here, recall * dp)
        modulus = coefficient(here, MODULUS + 2 * k)
        a = read_tensor(old, OWN_STATE + 6 * k)
        s = plus(s, -2 / 3 * modulus * kept, a)
        change = plus(change, 2 / 3 * modulus * recall * fading, a)
        hardening += modulus * gained * dp
        slope += modulus * fading
    return s, change, hardening, slope


@inlined
def update(
    here: Lookup, strain: Tensor, duration: float, old: Slots, new: Slots, response: Slots
) -> None:
    E, nu, s_y, H, Q, b = first_six(here)
    compliance = E / ((1 + nu) * (1 - 2 * nu))
    G, bulk = compliance * (0.5 - nu), compliance * (1 + nu) * (1 / 3)
    trace = strain[0] + strain[1] + strain[2]
    plastic, p = read_tensor(old, PLASTIC), read(old, ACCUMULATED)
    s = times(2 * G, plus(deviator(strain), like(E, -1), plastic))

    backstresses = int(constant(here, BACKSTRESSES))
    viscous = constant(here, CREEPS) > 0 and duration > 0
    second_order = constant(here, CREEPS) * constant(here, SECOND_ORDER) > 0
    last = OWN_STATE + 6 * backstresses  # second-order creep keeps the last step's dp and dt
    dp, shear, softening, normal = like(E, 0), G, like(E, 0), s
    if duration >= 0 and (viscous or constant(here, YIELDS) > 0):
        tolerance = 1e-8 if is_double(E) else 1e-4
        drag, exponent, low, high, flows = dp, dp, dp, dp, dp > 0
        if viscous:
            drag, exponent = coefficient(here, DRAG), coefficient(here, EXPONENT)
        weight, expected, power = dp, dp, exponent  # w, m0 dt, and d log(dp) / d log(stress)
        if viscous and second_order:
            before = read(old, last + 1)
            weight = where(_MOST_GROWTH * before > duration, duration / (duration + before), 0)
            expected = read(old, last) * duration / maximum(before, duration / _MOST_GROWTH)
        xi, size, stiffness = s, dp, dp
        for iteration in range(60):
            decay = Q * exp(0 - b * (p + dp))
            resistance, slope = s_y + H * (p + dp) + (Q - decay), H + b * decay
            if constant(here, TABLE_SIZE) > 0:
                value, rise = _tabulated(here, coefficient(here, TABLE_ROW), p + dp)
                resistance, slope = resistance + value, slope + rise
            if backstresses:
                xi, change, value, rise = _relative(here, s, dp, old)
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
                xi = _relative(here, s, dp, old)[0]
                size = sqrt(1.5 * contract(xi, xi) + 1e-30)
            inverse = 1 / size
            normal = times(1.5**0.5 * inverse, xi)
            s = plus(s, -(6**0.5) * G * dp, normal)
            plastic = plus(plastic, 1.5**0.5 * dp, normal)
            relaxed = 3 * G * dp * inverse
            shear = G * maximum(1 - relaxed, _LEAST_SLOPE)
            softening = where(flows, 2 * (shear - G + 3 * G * G / stiffness), 0)

    write_tensor(new, PLASTIC, plastic)
    write(new, ACCUMULATED, p + dp)
    for k in range(backstresses):
        j = OWN_STATE + 6 * k
        kept, gained, _ = _recalled(here, coefficient(here, RECALL + 2 * k) * dp)
        left = times(kept, read_tensor(old, j))
        write_tensor(new, j, plus(left, 1.5**0.5 * dp * gained, normal))
    if second_order:
        write(new, last, dp)
        write(new, last + 1, like(E, duration))
    write_tensor(response, STRESS, shifted(s, bulk * trace))
    write(response, BULK, bulk)
    write(response, SHEAR, shear)
    write(response, TERMS, softening)
    write_tensor(response, TERMS + 1, normal)
