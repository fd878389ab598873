"""Regression by a multilayer perceptron: trained with PyTorch, evaluated with NumPy alone."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from romnet.arrays import Floats
from romnet.method.clustering.argument_checks import check_counts, check_shape
from romnet.method.networks.split import Split, checked_rows

_RATE = 7e-3  # the peak learning rate
_BATCHES, _BATCH = 50, (64, 512)  # in an epoch, and their sizes: smaller ones are slow and noisy
_SHRINKAGE = 2.0  # weight decay times the sum of the learning rates
_INPUT_NORM = 8.0  # root mean square, after scaling


@dataclass(frozen=True, eq=False)
class Perceptron:
    """y = x `linear` + layers with SiLU between them, for x measured from `centre`. All float32."""

    centre: Floats  # (inputs,)
    linear: Floats  # (inputs, outputs)
    weights: tuple[Floats, ...]  # each (before, after)
    biases: tuple[Floats, ...]

    def __call__(self, x: ArrayLike) -> Floats:
        """Return (rows, outputs) for `x`, (rows, inputs)."""
        x = checked_rows(x, "inputs")
        check_shape(x, "inputs", (len(x), len(self.centre)))
        values = centred = (x - self.centre).astype(np.float32, copy=False)
        for weight, bias in zip(self.weights[:-1], self.biases[:-1], strict=True):
            half = (values @ weight + bias) / 2
            values = half * (1 + np.tanh(half))
        return values @ self.weights[-1] + centred @ self.linear + self.biases[-1]


def fit_regression(
    data: Split,
    *,
    width: int = 256,
    depth: int = 3,
    epochs: int = 100,
    seed: int = 0,
    advance: Callable[[], None] | None = None,
) -> Perceptron:
    """Fit `y`, (rows, outputs), to `x`, (rows, inputs), in the Euclidean norm of the outputs.

    Inputs keep their relative sizes, so that those which vary most count most, as suits principal
    components. The epoch that does best on the validation rows is kept.
    """
    from romnet.method.networks import fitting
    from romnet.method.networks.architectures import Regressor

    check_counts(width=width, depth=depth, epochs=epochs)
    x, y, x_valid, y_valid = data.checked((2,), "outputs")
    x_mean = x.mean(axis=0, dtype=np.float64).astype(np.float32)
    y_mean = y.mean(axis=0, dtype=np.float64)
    x_scale = float(np.sqrt(x.var(axis=0, dtype=np.float64).sum())) / _INPUT_NORM or 1.0
    y_scale = float(np.sqrt(y.var(axis=0, dtype=np.float64).sum()))
    inputs, valid_inputs = (fitting.tensor((v - x_mean) / x_scale) for v in (x, x_valid))
    targets, valid_targets = (fitting.tensor((v - y_mean) / (y_scale or 1)) for v in (y, y_valid))

    batch = int(np.clip(len(x) // _BATCHES, *_BATCH))
    with fitting.seeded(seed), fitting.one_thread():
        network = Regressor(x.shape[1], y.shape[1], width, depth)
        fitting.train(
            network,
            len(x),
            lambda rows: (network(inputs[rows]) - targets[rows]).norm(dim=1).mean(),
            lambda: (fitting.evaluate(network, valid_inputs) - valid_targets).norm(dim=1).mean(),
            epochs=epochs,
            batch=batch,
            rate=_RATE,
            decay=min(1.0, _SHRINKAGE / (_RATE / 2 * epochs * len(x) / batch)),
            advance=advance,
        )

    state = fitting.weights_of(network)
    weights = [state[f"layers.{i}.weight"].T for i in range(depth + 1)]
    biases = [state[f"layers.{i}.bias"] for i in range(depth + 1)]
    weights[0] = weights[0] / x_scale
    weights[-1] = weights[-1] * y_scale
    biases[-1] = biases[-1] * y_scale + y_mean
    return Perceptron(
        x_mean,
        (state["linear"] * y_scale / x_scale).astype(np.float32),
        tuple(w.astype(np.float32, order="C") for w in weights),
        tuple(b.astype(np.float32) for b in biases),
    )
