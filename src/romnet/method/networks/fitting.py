"""The training loop of every network, and the passage between PyTorch and stored arrays."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from romnet.arrays import Floats
from romnet.errors import InputError, SolveError
from romnet.method.clustering.argument_checks import check_counts

_EVALUATED_VALUES = 2**19  # input values in one pass without gradients


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def tensor(array: Floats) -> Tensor:
    return torch.tensor(np.ascontiguousarray(array), dtype=torch.float32, device=device())


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Make PyTorch reproducible inside the block, and leave the caller's random state alone."""
    with (
        torch.random.fork_rng(devices=range(torch.cuda.device_count())),
        torch.backends.cudnn.flags(enabled=True, deterministic=True),
        torch.enable_grad(),
    ):
        torch.manual_seed(seed)
        yield


@contextmanager
def one_thread() -> Iterator[None]:
    """For small networks: more threads gain little, and spin for ever on a machine that is busy."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def train(
    network: nn.Module,
    rows: int,
    batch_loss: Callable[[Tensor], Tensor],
    validation_loss: Callable[[], Tensor],
    *,
    epochs: int,
    batch: int,
    rate: float,
    decay: float,
    advance: Callable[[], None] | None,
) -> None:
    """Run AdamW on a one-cycle schedule, and keep the epoch with the least validation loss.

    `batch_loss` takes the indices of training rows. `decay` is the weight decay of matrices and
    kernels; at zero, this is Adam.
    """
    check_counts(epochs=epochs)
    network.to(device())
    batches = math.ceil(rows / batch)
    groups = [
        {"params": [p for p in network.parameters() if p.ndim > 1], "weight_decay": decay},
        {"params": [p for p in network.parameters() if p.ndim <= 1], "weight_decay": 0.0},
    ]
    optimiser = torch.optim.AdamW(groups, rate, betas=(0.9, 0.99), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, rate, total_steps=max(20, epochs * batches), pct_start=0.15, cycle_momentum=False
    )
    least, best = math.inf, None
    for _ in range(epochs):
        network.train()
        for indices in torch.randperm(rows).to(device()).tensor_split(batches):
            optimiser.zero_grad()
            batch_loss(indices).backward()
            optimiser.step()
            schedule.step()
        network.eval()
        with torch.no_grad():
            loss = float(validation_loss())
        if loss < least:
            least, best = loss, {name: w.clone() for name, w in network.state_dict().items()}
        if advance:
            advance()
    if best is None:
        raise SolveError(
            "A network's validation loss was never finite. Look for outliers in its data."
        )
    network.load_state_dict(best)


def evaluate(network: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
    """Apply a network in pieces of bounded memory."""
    with torch.no_grad():
        rows = max(1, _EVALUATED_VALUES // inputs[0].numel())
        return torch.cat([network(piece) for piece in inputs.split(rows)])


def weights_of(network: nn.Module) -> dict[str, Floats]:
    return {name: w.cpu().numpy().copy() for name, w in network.state_dict().items()}


def outputs(build: Callable[[], nn.Module], weights: dict[str, Floats], inputs: Floats) -> Floats:
    """Evaluate a stored network, on the CPU."""
    with torch.device("meta"):  # no time or random numbers are spent on initial weights
        network = build()
    try:
        network.load_state_dict({k: torch.tensor(w) for k, w in weights.items()}, assign=True)
    except RuntimeError as error:
        raise InputError("The stored weights do not fit their network. Train again.") from error
    return evaluate(network.eval(), torch.from_numpy(inputs)).numpy().astype(np.float64)
