"""Chaboche's backstresses from a uniaxial test, by least squares.

From rest, one backstress is C / gamma (1 - exp(-gamma p)) at the plastic strain p. On the rising
branch of a stable loop of plastic range d, it starts from -C / gamma tanh(gamma d / 2) instead.
"""

import numpy as np
import scipy  # which loads `optimize` only when it is used

from romnet.arrays import Floats

# First guesses of gamma times the last strain, from a straight line to a step.
_RATES = np.geomspace(1e-6, 1e6, 49)
_EXACT = 1e-5  # a misfit below this fraction of the largest backstress is the table's rounding


def fit_backstresses(
    strains: Floats, backstress: Floats, count: int, *, cycle: bool
) -> tuple[Floats, Floats]:
    """C and gamma, (2, count), by rising gamma, and the misfit at each strain.

    Backstresses are added one by one. Those that an exact fit does not need have C = 0.
    """
    parameters, scale = np.zeros((2, count)), abs(backstress).max()
    if len(strains) < 2 or not scale:
        return parameters, -backstress
    x, y = strains[:, None] / strains[-1], backstress / scale

    def fitted(logs: Floats) -> tuple[Floats, Floats]:
        rates = np.exp(logs)
        start = np.tanh(rates / 2) if cycle else 0
        shapes = (-np.expm1(-rates * x) * (1 + start) - start) / rates
        moduli = scipy.optimize.nnls(shapes, y, maxiter=1000)[0]
        return moduli, shapes @ moduli - y

    logs = np.log(_RATES[:1])
    for kept in range(count):
        if abs(fitted(logs)[1]).max() < _EXACT:
            break
        trials = [np.r_[logs[:kept], log] for log in np.log(_RATES[1:-1])]
        logs = scipy.optimize.least_squares(
            lambda logs: fitted(logs)[1],
            min(trials, key=lambda logs: float(np.linalg.norm(fitted(logs)[1]))),
            bounds=np.log(_RATES[[0, -1]]),
            gtol=1e-12,
        ).x
    moduli, misfits = fitted(logs := np.sort(logs))
    parameters[:, : len(logs)] = np.array([moduli * scale, np.exp(logs)]) / strains[-1]
    return parameters, misfits * scale
