"""Full solves on flat elements, thin walls and nearly incompressible materials.

    python benchmarks/hard_meshes.py [--unknowns 30000] [--kinds tet10 hex20 hex20r hex8]

Each is timed beside the usual solve: a compact block with as many unknowns, of the same elements.
The part is clamped at one end and bent, elastically in one step or past yield in five.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from boxes import box
from problems import Z, clamped, held, integrated, on, problem, ramp, solve, steel

NODES_A_CELL = {"tet10": 8, "hex20": 4, "hex20r": 4, "hex8": 1}


def shapes(kind, unknowns):
    """For each case: its cells, the size of one cell, and Poisson's ratio."""
    count = unknowns / 3 / NODES_A_CELL[kind]
    n, wall = round((count / 3) ** (1 / 3)), round((count / 2.7) ** 0.5)
    block = 3 * n - 3, n, n - 1
    return {
        "usual": (block, (1, 1, 1), 0.3),
        "flat, 30 to 1": (block, (1, 1, 1 / 30), 0.3),
        "layers, 30 to 1": ((n, n - 1, 3 * n - 3), (1, 1, 1 / 30), 0.3),
        "thin wall": ((wall, wall, 2), (1, 1, 0.15), 0.3),
        "ratio 0.4999": (block, (1, 1, 1), 0.4999),
    }


def bent(kind, cells, cell, ratio, plastic):
    length, _, thickness = size = np.multiply(cells, cell)
    mesh = box(kind.rstrip("r"), cells, size)
    mesh = integrated(mesh, "reduced") if kind == "hex20r" else mesh
    flow = {"yield_stress": 200, "linear_hardening": 5e3} if plastic else {}
    at_yield = 1e-3 * (2 * length**2 / (3 * thickness) + length / 2)
    supports = [*clamped(on(mesh, x=0)), held(on(mesh, x=length), Z, 3 * at_yield)]
    return problem(
        mesh, steel(poisson_ratio=ratio, **flow), supports, times=ramp(5 if plastic else 1)
    )


def seconds(case):
    start = time.perf_counter()
    solve(case)
    return time.perf_counter() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--unknowns", type=int, default=30_000)
    parser.add_argument("--kinds", nargs="+", choices=NODES_A_CELL, default=list(NODES_A_CELL))
    options = parser.parse_args()
    for ratio in 0.3, 0.4999:  # loads every kernel
        solve(bent("tet10", (12, 5, 4), (1, 1, 1), ratio, False))
    for kind in options.kinds:
        for plastic in False, True:
            found = {
                name: seconds(bent(kind, *shape, plastic))
                for name, shape in shapes(kind, options.unknowns).items()
            }
            usual = found.pop("usual")
            others = "; ".join(f"{name} {value / usual:.1f}x" for name, value in found.items())
            print(f"{kind}, {'plastic' if plastic else 'elastic'}: {usual:.2f} s; {others}")
