"""Many cases with the mean and the covariance of a few real ones, for training to learn from."""

import numpy as np

from romnet.arrays import Floats
from romnet.inputs.input_space import InputSpace
from romnet.method.examples import Drawn
from romnet.method.features import PrincipalComponents

_NEARLY = 0.1  # of their deviation: cases that differ more from their span need a random model


def _unexplained(real: Floats) -> Floats:
    """What is left of each case by the best affine combination of the others, (cases, values)."""
    rows = real.reshape(len(real), -1).astype(float)
    rows -= rows.mean(axis=0)
    gram, centring = rows @ rows.T, np.eye(len(rows)) - 1 / len(rows)
    ridge = (1e-12 * np.trace(gram) or 1) * np.eye(len(rows))
    inverse = centring @ np.linalg.inv(gram + gram.diagonal().mean() + ridge) @ centring
    return (inverse @ rows / inverse.diagonal()[:, None]).astype(np.float32)


def lookalikes(space: InputSpace, real: Floats, count: int, seed: int, random: bool) -> Drawn:
    """If the space is `random`, its own scatter is added."""
    components = PrincipalComponents.fit(real, len(real), space.sizes)
    scales = np.float32(1) if components.scales is None else components.scales
    spread = (components.axes * components.deviations[:, None]).astype(np.float32)
    spread *= np.float32(np.sqrt(len(real) / (len(real) - 1)))
    missed = _unexplained(real * scales) / np.float32(np.sqrt(len(real)))
    nearly_spanned = np.linalg.norm(missed) < _NEARLY * np.linalg.norm(spread)

    def novelty(row: int) -> Floats:
        """As much as a new real case has outside the span of the others, in a new direction."""
        rng = np.random.default_rng([seed, row, 1])
        rest, shape = (
            np.einsum("k,kn->n", rng.standard_normal(len(a), np.float32), a)
            for a in (missed, spread)
        )
        return rest * (rng.standard_normal() + shape / np.sqrt(np.mean(shape**2))) / 2**0.5

    def draw(start: int, size: int) -> Floats:
        amplitudes = [
            np.random.default_rng([seed, row]).standard_normal(len(spread), np.float32)
            for row in range(start, start + size)
        ]
        # Not by BLAS, whose rounding depends on the batch: a stored solve is found again by the
        # exact bits of its case.
        cases = components.mean + np.einsum("fk,kn->fn", np.array(amplitudes), spread) / scales
        if not random and nearly_spanned:
            cases += [novelty(row) / scales for row in range(start, start + size)]
        cases = cases.reshape(size, *real.shape[1:])
        if random:
            cases += space.draw(start, size, seed, "train") - space.nominal
        return space.clipped(cases)

    return Drawn(draw, count)
