"""Hourglass modes of reduced 20-node hexahedra are found whichever linear solver would run."""

from dataclasses import replace

import numpy as np
import pytest
from boxes import box
from problems import clamped, integrated, on, problem, steel, welded
from scipy.spatial.transform import Rotation

from romnet.errors import InputError
from romnet.solid.full import stiffness
from romnet.solid.reduced.sampled_points import strain_operator
from romnet.solid.structure import Structure

TURN = Rotation.from_rotvec([0.3, -0.5, 0.4]).as_matrix()
PLACINGS = pytest.mark.parametrize("place", [lambda x: x, lambda x: (x @ TURN + 20).round(4)])


@pytest.fixture(autouse=True)
def as_if_large(monkeypatch):
    monkeypatch.setattr(stiffness, "_BUDGET_PER_BLOCK", 0)
    monkeypatch.setattr(stiffness, "_DIRECT_BUDGET", 2e6)


def standing(mesh, place):
    turned = integrated(replace(mesh, xyz=place(mesh.xyz)), "reduced")
    return Structure(problem(turned, steel(), clamped(on(mesh, z=0))))


def on_a_block(cells):
    return welded(box("hex20", (3, 3, 2), (3, 3, 2)), box("hex20", cells, cells, (1, 1, 2)))


def free_modes(structure):
    """By the rank of the strains."""
    strains = strain_operator(structure.geometry, np.arange(len(structure.geometry.point_weight)))
    strains = (strains @ structure.constraints.expansion).toarray()
    values = np.linalg.svd(strains[:, strains.any(axis=0)], compute_uv=False)
    return strains.any(axis=0).sum() - (values > 1e-9 * values[0]).sum()


@PLACINGS
@pytest.mark.parametrize("length", [1, 2, 6])
def test_a_single_row_on_a_block_is_refused(length, place):
    mesh = on_a_block((1, 1, length))
    assert free_modes(standing(mesh, lambda x: x)) > 0
    with pytest.raises(InputError, match="hourglass"):
        stiffness.Stiffness(standing(mesh, place))


SOUND = {
    "wall": box("hex20", (5, 1, 4), (50, 1, 40)),
    "thin wall": box("hex20", (4, 1, 4), (400, 1, 400)),
    "fin": on_a_block((2, 1, 3)),
    "rib": on_a_block((2, 1, 1)),
    "beam of two rows": box("hex20", (2, 1, 12), (1, 1, 300)),
    "beam of four rows": box("hex20", (2, 2, 8), (1, 1, 300)),
}


@PLACINGS
@pytest.mark.parametrize("name", SOUND)
def test_a_sound_mesh_is_not_refused(name, place):
    assert free_modes(standing(SOUND[name], lambda x: x)) == 0
    assert not stiffness.Stiffness(standing(SOUND[name], place)).top.bandwidth
