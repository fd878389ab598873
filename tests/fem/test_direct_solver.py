"""The sparse Cholesky factorisation, against SciPy's LU."""

from dataclasses import replace

import numpy as np
import pytest
from boxes import box, stacked, together
from numpy.testing import assert_array_equal
from problems import clamped, disk, error, on, problem, steel
from scipy.sparse.linalg import spsolve

from romnet.fem.linear.sparsity import as_sparse
from romnet.fem.ties import tie
from romnet.solid.full.stiffness import Stiffness
from romnet.solid.structure import Structure


def standing(mesh, **more):
    return problem(mesh, steel(), clamped(np.intersect1d(on(mesh, z=0), mesh.used_nodes)), **more)


def pitted(kind, seed):
    """Columns of random heights, with shaken nodes."""
    rng = np.random.default_rng(seed)
    cells = rng.integers(2, 6, 3)
    mesh = box(kind, cells, cells)
    (block,) = mesh.blocks
    i, j, k = mesh.xyz[block.nodes].mean(axis=1).astype(int).T
    kept = k < rng.integers(1, cells[2] + 1, cells[:2])[i, j]
    block = replace(block, ids=block.ids[kept], nodes=block.nodes[kept])
    xyz = mesh.xyz + rng.uniform(-0.03, 0.03, mesh.xyz.shape) * (mesh.xyz[:, 2:] > 0)
    return standing(replace(mesh, xyz=xyz, blocks=(block,)))


def tied():
    mesh, nodes, faces = stacked(("hex8", (3, 3, 2)), ("tet10", (2, 2, 2)))
    return standing(mesh, equations=(tie(mesh, "a tie", nodes, faces),))


CASES = {
    **{f"pitted {k}": lambda k=k: pitted(k, len(k)) for k in ("hex8", "tet10", "wedge15", "hex20")},
    "one brick": lambda: standing(box("hex8", (1, 1, 1))),
    "one element among unused nodes": lambda: standing(
        together(box("hex20", (1, 1, 1)), unused=400)
    ),
    "bodies": lambda: standing(
        together(*(box("tet10", (n, 2, 1), origin=(3 * n, 0, 0)) for n in (1, 2, 4)), unused=3)
    ),
    "bodies in one place": lambda: standing(together(*[box("hex20", (1, 1, 1))] * 5)),
    "tie": tied,
    "sector": lambda: disk("hex20", (3, 3, 2), sectors=1),
}


@pytest.mark.parametrize("name", CASES)
def test_one_substitution_solves_the_equations_on_any_number_of_threads(name, monkeypatch):
    stiffness, answers = Stiffness(Structure(CASES[name]())), []
    matrix = stiffness.uniform(3.0, 1.0, float)
    free = stiffness.expansion[stiffness.top.dofs]
    (unknowns,) = np.nonzero(abs(free).sum(axis=0))
    reduced = (free.T @ as_sparse(matrix) @ free).tocsc()
    load = reduced @ np.random.default_rng(0).standard_normal(free.shape[1])
    monkeypatch.setattr("romnet.fem.linear.multifrontal._GRAIN", 0)
    for count in 1, 2, 3:
        monkeypatch.setattr("romnet.compute.threads.available", lambda count=count: count)
        solver = stiffness.direct_solver()
        solver.update(matrix._replace(data=matrix.data.copy()), coarse=True)
        answers.append(solver.solve(load, tolerance=1))

    regular = reduced[unknowns][:, unknowns]
    if name == "sector":  # oblique supports leave its matrix singular
        assert error(reduced @ answers[0], load) < 1e-5
    else:
        assert error(answers[0][unknowns], spsolve(regular, load[unknowns])) < 1e-5
    assert_array_equal(answers[1:], [answers[0]] * 2)
