"""Any physics: the checker against broken ones, and the example from training to loading."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import romnet
from romnet import Solution, Training, check_physics, load_surrogate, train_surrogate
from romnet.solid.thermoplasticity import Thermoplasticity

pytest.importorskip("skfem")
example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "hot_spot.py"))
HotSpot, Material, draw_images = (example[name] for name in ("HotSpot", "Material", "draw_images"))
PIXELS = 12


def broken(method, change):
    """`change` takes the method's right result, then its arguments."""
    owner = Material if method in ("start", "stress", "advance") else HotSpot

    def wrong(self, *arguments):
        return change(getattr(owner, method)(self, *arguments), *arguments)

    kind, physics = type("Broken", (owner,), {method: wrong}), HotSpot(PIXELS)
    if owner is HotSpot:
        return kind(PIXELS)
    physics.material = lambda points: kind(physics.pixels[points])
    return physics


def overwriting(stress, step, strain, state):
    state *= 0.5
    return stress


def advected(stress, step, strain, state):
    stress[:, 2] += 30 * strain[:, 0]
    return stress


def unconverged(solution, *_):
    return Solution(0.8 * solution.trajectory, {"temperature": 0.8 * solution.trajectory[0]})


MISTAKES = [
    ("solve", lambda s, *_: s.trajectory, "must return Solution"),
    ("solve", lambda s, *_: Solution(s.trajectory[0], s.outputs), r"must be \(1 steps, unknowns"),
    ("solve", lambda s, x, guess=None: s if guess is None else Solution(guess, {}), "any guess"),
    ("solve", unconverged, "not in equilibrium"),
    ("inner", lambda m, v: m.T, "`inner`'s result has shape"),
    ("inner", lambda m, v: m + 0.1 * np.roll(m, 1, axis=1), "not symmetric"),
    ("inner", lambda m, v: m - 2e-3 * v, "not positive"),
    ("strain_operator", lambda b, p: b.toarray(), "csr_array"),
    (
        "strain_operator",
        lambda b, p: b[np.arange(3 * len(p)).reshape(-1, 3).T.ravel()],
        "first point",
    ),
    ("start", lambda state, x: state.T, "last axis"),
    ("stress", overwriting, "`stress` changes an argument in place"),
    ("stress", lambda s, *_: s - s.mean(axis=2, keepdims=True), "mixes the inputs"),
    ("stress", lambda s, *_: s - s.mean(axis=0), "which other points"),
    ("stress", lambda s, *_: -s, "Check its sign"),
    ("stress", lambda s, *_: s * np.float32([[1], [1], [-1]]), "over the mesh as a whole"),
    ("stress", advected, "advection"),
    ("stress", lambda s, *_: 1.1 * s, "does not reproduce `residuals`"),
    ("stress", lambda s, step, e, state: s + np.nan, "NaN"),
    ("advance", lambda *_: None, "`advance` is a NoneType"),
    ("residuals", lambda r, *_: -r, "does not reproduce `residuals`"),
    ("recover", lambda r, *_: ({"temperature": 1.1 * r[0]["temperature"]}, r[1]), "10.0% off"),
    ("recover", lambda r, *_: ({"heat": r[0]["temperature"]}, r[1]), "gives the outputs"),
    ("recover", lambda r, *_: (r[0], np.ones_like(r[1])), "grow with the error"),
    ("errors", lambda e, *_: {"l2": e["error"]}, 'the key "error"'),
    ("errors", lambda e, *_: {"error": 0 * e["error"]}, "positive for those of another"),
    ("simplified", lambda *_: 1 / 0, "`simplified` raised ZeroDivisionError"),
]


@pytest.mark.parametrize(("method", "change", "message"), MISTAKES, ids=[m[2] for m in MISTAKES])
def test_the_checker_names_the_mistake(method, change, message):
    with pytest.raises(romnet.InputError, match=message):
        check_physics(broken(method, change), draw_images(3, PIXELS, seed=0))


def test_the_checker_lists_missing_members_and_several_faults():
    images = draw_images(3, PIXELS, seed=0)
    with pytest.raises(romnet.InputError, match=r"lacks `steps`, `weights`, `check`.*`errors`"):
        check_physics(object(), images)
    physics = broken("errors", lambda *_: {})
    physics.strain_operator = lambda points: sparse.csr_array((3 * len(points), 5))
    with pytest.raises(romnet.InputError, match=r"- `errors` must.*\n- `strain_operator` has"):
        check_physics(physics, images)


def test_thermoplasticity_passes_until_it_forgets_its_history(tiny_study, monkeypatch):
    study = romnet.Study.load(tiny_study)
    physics, fields = Thermoplasticity(study.problem), study.sample(3, seed=0)
    check_physics(physics, fields)
    material = type(physics.material(np.arange(2)))
    monkeypatch.setattr(material, "advance", lambda self, step, strain, state: state)
    with pytest.raises(romnet.InputError, match="does not reproduce"):
        check_physics(physics, fields)


def test_the_sheet_loses_the_heat_that_it_gets():
    physics, (image,) = HotSpot(PIXELS), draw_images(1, PIXELS, seed=0)
    temperature = physics.solve(image).trajectory
    assert physics.inner(temperature).sum() == pytest.approx(image.mean())


@pytest.fixture(scope="module")
def compared():
    return example["compare"](pixels=PIXELS, count=300, clusters=6, tolerance=0.05)


def test_the_dictionary_has_a_third_of_the_error_of_one_basis(compared):
    _, local, single = compared
    assert local < 0.06
    assert local < single / 3


def test_a_surrogate_is_loaded_with_its_own_physics_only(compared, tmp_path):
    surrogate, path, images = compared[0], tmp_path / "spot.romnet", draw_images(5, PIXELS, seed=2)
    surrogate.save(path)
    found, before = load_surrogate(path, HotSpot(PIXELS)).predict(images), surrogate.predict(images)
    np.testing.assert_array_equal(found.outputs["temperature"], before.outputs["temperature"])
    assert found.membership.shape == (5, 6)

    for other in HotSpot(PIXELS + 1), broken("start", lambda state, _: 2 * state):
        with pytest.raises(romnet.InputError, match="another physics"):
            load_surrogate(path, other)


def test_an_input_unlike_the_examples_falls_back_on_the_full_solver(compared):
    surrogate, stripes = compared[0], np.tile([0.0, 1.0, 1.0, 0.0], (1, PIXELS, PIXELS // 4))
    answers = surrogate.predict(stripes)
    assert answers.level == [2]
    true = surrogate.physics.solve(stripes[0]).outputs["temperature"]
    np.testing.assert_allclose(answers.outputs["temperature"][0], true, rtol=1e-5)


def test_bad_inputs_are_named(compared):
    surrogate, images = compared[0], draw_images(3, PIXELS, seed=2)
    for value, message in (-1, "input 2 has a negative"), (np.nan, "input 2 holds NaN"):
        images[2, 0, 0] = value
        with pytest.raises(romnet.InputError, match=message):
            surrogate.predict(images)
    with pytest.raises(romnet.InputError, match="batch of one"):
        surrogate.predict(images[0])
    with pytest.raises(romnet.InputError, match="at least 50"):
        train_surrogate(surrogate.physics, images[:2])


def test_the_settings_of_a_study_are_reported_as_unused():
    settings = Training(fields=100, quantity="damage")
    with pytest.warns(match="no use for fields or quantity"), pytest.raises(romnet.InputError):
        train_surrogate(object(), draw_images(50, PIXELS, seed=0), settings)


def test_deep_clustering_chooses_and_a_missed_tolerance_keeps_the_surrogate(tmp_path):
    settings = Training(clusters=2, classifier="deep-clustering", max_full_solves=4)
    with pytest.raises(romnet.ToleranceError) as raised:
        train_surrogate(HotSpot(8), draw_images(100, 8, seed=0), settings, work=tmp_path)
    assert raised.value.model.net.selector.classifier.encode(np.ones((1, 8, 8))).shape == (1, 16)
    assert raised.value.model.record.scores.accuracy >= 0.8
    assert {file.name.split("-")[0] for file in tmp_path.glob("*/*")} == {"solve"}
