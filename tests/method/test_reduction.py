"""POD, cubature and the reduced solver, against linear algebra and the full solver."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import subspace_angles

import romnet
from romnet.compute.products import ByteMatrix, PlainMatrix, has_byte_products
from romnet.method.examples import Drawn, Joined, Subset
from romnet.method.pod import Pod
from romnet.method.reduction import empirical_cubature
from romnet.method.reduction.reduced_solver import ReducedSolver, ReducedSpace
from romnet.method.reduction.solvers import Solvers
from romnet.method.training.hyper_reduction import Builder
from romnet.solid.thermoplasticity import Thermoplasticity


@pytest.mark.parametrize("seed", [0, 524])
@pytest.mark.parametrize("parts", [1, 2, 3, 5])
def test_pod_in_parts_is_the_weighted_svd_of_the_whole(seed, parts):
    rng = np.random.default_rng(seed)
    weights = rng.uniform(0.5, 2, 300)
    snapshots = rng.normal(size=(40, 40)) * 0.8 ** np.arange(40) @ rng.normal(size=(40, 300))
    pod = Pod.empty(300)
    for part in np.array_split(snapshots, parts):
        pod = pod.updated(part, lambda x: (x * weights).astype(x.dtype), most=40)

    _, values, axes = np.linalg.svd(snapshots * weights**0.5, full_matrices=False)
    assert_allclose(pod.values[:20], values[:20], rtol=5e-3)
    assert_allclose(pod.modes[:20] * weights @ pod.modes[:20].T, np.eye(20), atol=5e-3)
    assert_allclose(pod.modes * weights @ pod.modes.T, np.eye(len(pod.modes)), atol=2e-2)
    assert subspace_angles((pod.modes[:10] * weights**0.5).T, axes[:10].T).max() < 1e-2


def test_a_cubature_of_few_positive_points_integrates_polynomials():
    x = (np.arange(2000) + 0.5) / 1000 - 1
    legendre = np.polynomial.legendre.legvander(x, 5)[:, None].astype(np.float32)
    exact = np.diag(2 / (2 * np.arange(6) + 1)).astype(np.float32)

    points, weights = empirical_cubature.fit(
        legendre, legendre, exact, 40, np.random.default_rng(0)
    )

    assert len(points) <= 40
    assert weights.min() > 0
    assert_allclose(
        empirical_cubature.integrate(legendre[points], legendre[points], weights), exact, atol=5e-3
    )


@pytest.fixture(scope="module")
def complete(tiny_study):
    """A basis that holds the whole trajectories of 20 fields, with every point in its cubature."""
    study = romnet.Study.load(tiny_study)
    physics, fields = Thermoplasticity(study.problem), study.sample(20)
    solutions = [physics.solve(field) for field in fields]
    trajectories = np.array([solution.trajectory for solution in solutions])
    centres = trajectories[0]
    rows = (trajectories - centres).reshape(-1, centres.shape[1])
    modes = Pod.empty(rows.shape[1]).updated(rows, physics.inner, 100, 1e-7).modes
    sizes = np.sqrt((centres * physics.inner(centres)).sum(axis=1))
    space = ReducedSpace(np.vstack([centres, modes]), physics.steps, sizes)
    builder = Builder.on(physics, space, tolerance=1e-5, seed=0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("romnet.method.training.hyper_reduction._POINTS_PER_MODE", 1000)
        model = builder.build(None, fields, space.project(physics, trajectories))
    truth = {k: np.array([s.outputs[k] for s in solutions]) for k in solutions[0].outputs}
    return physics, space, model, fields, truth


def test_a_complete_basis_reproduces_the_full_solve(complete):
    physics, space, model, fields, truth = complete
    coordinates, converged = ReducedSolver(physics, space, model).solve(fields)
    outputs, indicator = Solvers(physics, space).recover(fields, coordinates)

    assert converged.all()
    assert truth["plastic_strain"].max(axis=1).min() > 0.01
    assert physics.errors(outputs, truth)["error"].max() < 5e-4
    assert_allclose(outputs["displacement"], truth["displacement"], atol=2e-5)
    assert_allclose(outputs["von_mises"], truth["von_mises"], rtol=5e-3, atol=0.5)
    wrong = Solvers(physics, space).recover(fields, np.roll(coordinates, 1, axis=0))[1]
    assert indicator.max() < 0.05 * wrong.min()


def test_an_answer_does_not_depend_on_its_batch_or_its_offset(complete):
    physics, space, model, fields, _ = complete
    solver = ReducedSolver(physics, space, model)
    together = solver.solve(fields)[0]
    scale = abs(together).max()

    assert_allclose(solver.solve(fields[3:4])[0], together[3:4], atol=1e-3 * scale)
    assert_allclose(solver.solve(fields, together[::-1])[0], together, atol=1e-3 * scale)


@pytest.mark.skipif(not has_byte_products(), reason="needs AVX-512 VNNI")
def test_rounded_products_lead_to_the_same_answer(complete, monkeypatch):
    physics, space, model, fields, _ = complete
    solvers = []
    for fewest in (1, 10_000):
        monkeypatch.setattr("romnet.compute.products._BYTE_MODES", fewest)
        solvers.append(ReducedSolver(physics, space, model))
    (rounded, converged), (exact, _) = (solver.solve(fields) for solver in solvers)

    assert [type(solver.to_strain) for solver in solvers] == [ByteMatrix, PlainMatrix]
    assert converged.all()
    assert (np.linalg.norm(rounded - exact, axis=2) < 20 * model.tolerance * space.sizes).all()


def test_one_field_on_two_threads_is_recovered_as_in_a_batch(complete, monkeypatch):
    physics, space, model, fields, _ = complete
    coordinates = ReducedSolver(physics, space, model).solve(fields)[0]
    outputs, indicator = Solvers(physics, space).recover(fields, coordinates)
    monkeypatch.setattr("romnet.solid.reduced.recovery._SHARED_ELEMENTS", 1)
    monkeypatch.setattr("romnet.compute.threads.available", lambda: 2)
    alone, own = physics.recover(fields[3:4], space.trajectories(coordinates[3:4]))

    assert_allclose(alone["plastic_strain"], outputs["plastic_strain"][3:4], atol=1e-6)
    assert_allclose(alone["displacement"], outputs["displacement"][3:4], atol=1e-6)
    assert own[0] < 2 * indicator.max()


def test_recovery_in_chunks_of_steps_equals_recovery_at_once(complete, monkeypatch):
    physics, space, model, fields, _ = complete
    coordinates = ReducedSolver(physics, space, model).solve(fields)[0]
    whole = Solvers(physics, space).recover(fields, coordinates)
    monkeypatch.setattr("romnet.solid.reduced.recovery._CHUNK_BYTES", 1)
    parts = Solvers(physics, space).recover(fields, coordinates)

    assert_allclose(parts[0]["plastic_strain"], whole[0]["plastic_strain"], atol=1e-6)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 199), min_size=1, max_size=30))
def test_lazy_inputs_index_like_an_array(indices):
    rows = np.arange(200.0)[:, None]
    drawn = Drawn(lambda start, count: rows[start : start + count], 120)
    joined = Joined(drawn, Subset(rows, np.arange(120, 200)))

    assert_allclose(joined[np.array(indices)], rows[indices])
