"""Whether the error estimate catches inputs that training never showed, on four kinds of part.

    python benchmarks/estimates.py WORK [--parts blade bar disk bend] [--seed 0]

Each part is trained in WORK, and then predicts 100 ordinary inputs and 50 odd ones, of sizes from
slight to gross. No accepted prediction should be off by over three times the tolerance.
"""

import argparse
from contextlib import suppress
from pathlib import Path

import numpy as np
from estimate_parts import PARTS

import romnet

ORDINARY, EACH = 100, 10


def odd_inputs(study, ordinary, rng):
    """Ten of each kind, on top of ordinary inputs, with sizes in their standard deviations."""
    xyz, mean = study.problem.mesh.xyz, ordinary.mean(axis=0)
    unit = (xyz - xyz.min(axis=0)) / np.ptp(xyz, axis=0).max()
    frames, deviation = mean.size // len(xyz), ordinary.std(axis=0).max(axis=-1).max()

    def spot():
        distances = np.linalg.norm(unit - rng.choice(unit), axis=1)
        return np.exp(-((distances / rng.uniform(0.05, 0.2)) ** 2))

    def wave():
        direction = rng.standard_normal(3)
        return np.sin(unit @ direction / np.linalg.norm(direction) * rng.uniform(3, 25))

    def one_frame():
        """Without a transient, one side of the part instead."""
        if frames == 1:
            return np.tanh(30 * (unit - rng.choice(unit))[:, rng.integers(3)]) / 2 + 0.5
        return np.outer(
            np.eye(frames)[rng.integers(frames)], rng.choice([spot(), wave(), 1 + 0 * wave()])
        )

    kinds = {
        "shift": lambda field: 1.0,
        "hot spot": lambda field: 1.5 * spot(),
        "one frame": lambda field: 1.5 * one_frame(),
        "waves": lambda field: 0.6 * wave(),
        "stretched": lambda field: 0.5 * (field - mean) / deviation,
    }
    sizes = deviation * np.geomspace(0.7, 6, EACH) * np.where(np.arange(EACH) % 3 == 1, -1, 1)
    found = [
        field + size * pattern(field)
        for pattern in kinds.values()
        for size, field in zip(sizes, rng.permutation(ordinary), strict=False)
    ]
    material = study.problem.materials[0]
    return np.clip(found, material.coldest, material.hottest), np.repeat(list(kinds), EACH)


def trained(name, work, seed):
    """The model, with ordinary and odd inputs and the kind of each odd one."""
    (folder := work / name).mkdir(parents=True, exist_ok=True)
    study, runs = PARTS[name](folder)
    model = romnet.train(
        study, folder / "thermal" if runs else None, output=folder / "model.romnet"
    )
    ordinary = (runs or study.sample)(ORDINARY, 1000 + seed)
    return model, ordinary, *odd_inputs(study, ordinary, np.random.default_rng(seed))


def bearable(model, fields):
    """Without those under which the part collapses, for which a prediction must fail too."""
    kept = []
    for field in fields:
        try:
            romnet.solve(model.study, field, unit="C")
            kept.append(field)
        except romnet.SolveError:
            with suppress(romnet.SolveError):
                model.predict(field, unit="C")
                raise SystemExit("A prediction was accepted where the part collapses.") from None
    return np.array(kept)


def errors(model, fields):
    """Those of the local models with their estimates, and those by default with what fell back."""
    truth = vars(romnet.solve(model.study, fields, unit="C"))
    local, default = (model.predict(fields, unit="C", fallback=on) for on in (False, True))
    first, last = (model.physics.errors(vars(ours), truth)["error"] for ours in (local, default))
    return first, local.estimated_error, last, default.fell_back


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in options.parts:
        model, ordinary, odd, _ = trained(name, options.work, options.seed)
        for kind, fields in ("ordinary", ordinary), ("odd", bearable(model, odd)):
            first, estimate, last, fell_back = errors(model, fields)
            close = np.mean(abs(np.log2(estimate / first)) <= 1)
            print(
                f"{name}, {len(fields)} {kind}: local models {first.mean():.2%} on average and "
                f"{first.max():.2%} at worst, {close:.0%} of estimates within a factor of two; "
                f"{fell_back.sum()} fell back, and the worst error is then {last.max():.2%} "
                f"({last.max() / model.net.tolerance:.2f} tolerances)"
            )
