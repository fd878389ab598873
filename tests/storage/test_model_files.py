"""A model of release 0.2.0 means what it did, and no change of a model file goes unnoticed."""

import shutil
import warnings
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from boxes import box
from decks import gap
from numpy.testing import assert_allclose, assert_array_equal
from problems import changed, problem, steel, symmetric

import romnet
from romnet.storage.migrations import as_in_format_1

OLD = Path(__file__).parents[1] / "models" / "format-1-everything.romnet"
THEN = dict(np.load(OLD.with_suffix(".npz")))


@pytest.fixture(scope="module")
def old():
    with pytest.warns(UserWarning, match=r"predicts as it did.*creep.*Train it again"):
        return romnet.load(OLD)


@pytest.fixture(scope="module")
def resaved(old, tmp_path_factory):
    old.save(path := tmp_path_factory.mktemp("resaved") / "again.romnet")
    return path


@pytest.mark.parametrize("again", [False, True])
def test_an_old_model_works_as_it_did(old, resaved, again, tmp_path):
    model, fields = romnet.load(resaved) if again else old, THEN["fields"]

    now = model.predict(fields, fallback=False)

    assert_array_equal(now.cluster, THEN["cluster"])
    assert gap(now.damage, THEN["damage"]) < 2e-3
    assert_allclose(now.estimated_error, THEN["estimated_error"], rtol=0.05)
    assert gap(romnet.solve(model.study, fields[:2]).damage, THEN["full_damage"][:2]) < 1e-5
    found = romnet.validate(model, fields[:2])
    assert found["mean_error"] < 2 * found["tolerance"]
    romnet.report(model, output=tmp_path / "report.html")
    assert model.study.name in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_an_old_model_is_exported_with_its_steps_and_its_bricks(old, tmp_path):
    materials = tuple(changed(one, backstresses=()) for one in old.study.problem.materials)
    study = replace(old.study, problem=replace(old.study.problem, materials=materials))
    (deck,) = romnet.export(study, THEN["fields"][:1], output=tmp_path / "old.inp")
    assert "C3D8I" not in deck.read_text()
    assert_allclose(romnet.Study.load(deck).problem.times, study.problem.times)


def test_an_old_model_of_tetrahedra_and_linear_fields_does_not_warn(old):
    mesh = box("tet10", (2, 1, 1))
    x = mesh.xyz[:, 0]
    case = problem(mesh, steel(yield_stress=200), symmetric(mesh), initial=22, heat=600 + 50 * x)

    def migrated(fields):
        record = replace(
            old.record, validation=replace(old.record.validation, sample_inputs=fields)
        )
        study = replace(old.study, problem=case, unit="C")
        return as_in_format_1(OLD, {"study": study, "record": record})

    with warnings.catch_warnings(action="error"):
        migrated(500 + 90 * x[None])
    with pytest.warns(UserWarning, match=r"wrong: it ignores [^;]* mid-side nodes\. Train"):
        migrated(500 + 90 * x[None] ** 2)


def twins(file):
    """Two arrays of one type and shape, with other values."""
    seen = {}
    for name, array in file["arrays"].items():
        other = seen.setdefault((array.dtype, array.shape), name)
        if not np.array_equal(file["arrays"][other], array):
            return f"arrays/{name}", f"arrays/{other}"


def rewrite(file, change):
    name = next(n for n, a in file["arrays"].items() if a.ndim == 2 and a.dtype == float)
    values, checksum = file["arrays"][name][()], file["arrays"][name].attrs["crc32"]
    del file["arrays"][name]
    file["arrays"].create_dataset(name, data=change(values)).attrs["crc32"] = checksum


def swap(file):
    first, second = twins(file)
    for source, target in (first, "spare"), (second, first), ("spare", second):
        file.move(source, target)


CHANGES = {
    "type": lambda file: rewrite(file, lambda values: values.view(np.int64)),
    "byte order": lambda file: rewrite(file, lambda values: values.view(">f8")),
    "shape": lambda file: rewrite(file, np.ravel),
    "attribute": lambda file: file.attrs.modify("written_by", "0.0.1"),
    "new attribute": lambda file: file.attrs.create("note", 1),
    "older format": lambda file: file.attrs.modify("format", 1),
    "swapped arrays": swap,
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_changed_model_file_is_refused(resaved, tmp_path, name):
    with h5py.File(path := shutil.copy(resaved, tmp_path), "r+") as file:
        CHANGES[name](file)
    with pytest.raises(romnet.InputError, match="fails its checksum"):
        romnet.load(path)
