"""A study's unit of temperature, its sources of fields, and the transients of decks."""

import tomllib

import numpy as np
import pytest
from field_files import frd, table
from numpy.testing import assert_allclose

from romnet.errors import InputError
from romnet.preparation.cases import given_cases
from romnet.solid.thermoplasticity import Thermoplasticity
from romnet.storage.model_file import read_model, write_model
from romnet.study import Study
from romnet.study.template import init

DECK = "deck = 'blade.inp'"
HEAT = "[temperature]\ninitial = 20\nmean = 620\n"


def edited(folder, *pairs):
    text = (path := folder / "blade.inp").read_text()
    for old, new in pairs:
        assert old in text
        text = text.replace(old, new)
    path.write_text(text)
    return path


def taken(study, source, unit=None):
    named = given_cases(study, Thermoplasticity(study.problem), source, unit)
    return named[np.arange(len(named))]


def uniform(folder, study, heading, *values):
    ids = study.problem.mesh.node_ids
    return table(folder / "f.csv", f"node,{heading}", ids, np.tile(values, (len(ids), 1)))


def history(problem, field, times):
    heating, start = problem.heating, problem.heating.initial[0]
    frames = [*zip(np.atleast_2d(field), heating.amplitudes, strict=True)]
    frames += [(fixed.values, fixed.amplitude) for fixed in heating.fixed]
    return start + sum(curve(times) * (values[0] - start) for values, curve in frames)


@pytest.mark.parametrize(
    ("initial", "more", "unit"),
    [
        (20, "", "C"),
        (293.15, "", "K"),
        (298, "", "K"),
        (0, "", None),
        (300, "", None),
        (70, "", None),
        (70, "*PHYSICAL CONSTANTS, ABSOLUTE ZERO=-459.67", "F"),
        (300, "*PHYSICAL CONSTANTS, ABSOLUTE ZERO=0", "K"),
        (600, "*PHYSICAL CONSTANTS, ABSOLUTE ZERO=-273.15", "C"),
        (20, "*PHYSICAL CONSTANTS, ABSOLUTE ZERO=0", None),
        (600, "*DENSITY\n8e-9, 293\n7e-9, 900", "K"),
        (20, "*DENSITY\n8e-9, 293\n7e-9, 900", None),
    ],
)
def test_a_decks_unit_is_what_its_values_show(folder, initial, more, unit):
    path = edited(folder, ("NALL, 20.", f"NALL, {initial}"), ("*SOLID", f"{more}\n*SOLID"))
    study = Study.load(path)
    assert study.unit == unit
    assert tomllib.loads(init(path).read_text())["temperature"].get("unit") == unit
    assert_allclose(taken(study, uniform(folder, study, "T", 480)), 480)
    labelled = uniform(folder, study, "T [K]", 773.15)
    if unit:
        assert_allclose(taken(study, labelled), {"C": 500, "K": 773.15, "F": 932}[unit])
    else:
        with pytest.raises(InputError, match=r"Give temperature\.unit"):
            taken(study, labelled)


def test_a_stated_unit_must_agree_with_a_deck_in_kelvin(folder, load):
    edited(folder, ("NALL, 20.", "NALL, 293.15"))
    with pytest.raises(InputError, match="disagrees with the deck, whose values are in K"):
        load("[temperature]\nunit = 'C'", top=DECK)


def test_a_study_that_may_start_at_room_temperature_in_kelvin_has_no_default_unit(load):
    assert load("[temperature]\ninitial = 293\nmean = 900").unit is None


@pytest.mark.parametrize(
    ("text", "value", "unit", "right"),
    [
        (HEAT, 903.15, "kelvin", 630),
        (HEAT, 903.15, "°C", 903.15),
        ("[temperature]\nunit = 'K'\ninitial = 293\nmean = 893", 600, "c", 873.15),
        ("[temperature]\nunit = 'K'\ninitial = 293\nmean = 893", 80, "C", 353.15),
    ],
)
def test_values_that_match_only_after_a_shift_need_their_unit(
    folder, load, text, value, unit, right
):
    path = uniform(folder, study := load(text), "T", value)
    with pytest.raises(InputError, match=r"only after a shift of 273.*--unit"):
        taken(study, path)
    assert_allclose(taken(study, path, unit), right)
    assert_allclose(taken(load(f"{text}\nsource_unit = '{unit}'"), path), right)


def test_a_files_own_unit_comes_before_the_given_one(folder, load):
    path = uniform(folder, study := load(HEAT), "T [K]", 893.15)
    assert_allclose(taken(study, path, "F"), 620)
    with pytest.raises(InputError, match="'Pa' is no unit of temperature"):
        taken(study, path, "Pa")


def test_hot_fields_and_sweeps_are_not_questioned(load):
    study = load(HEAT)
    ones, z = np.ones(len(study.problem.mesh.xyz)), study.problem.mesh.xyz[:, 2]
    for fields in 800 * ones, 1000 * ones, 20 + 436 * z, np.outer([620, 890, 900], ones):
        assert_allclose(taken(study, fields), np.atleast_2d(fields))
    assert_allclose(taken(load("[temperature]\ninitial = 20"), 293 * ones), 293)
    scattered = load(HEAT + "random = { std = 150, correlation_length = 50, modes = 10 }")
    assert_allclose(taken(scattered, 893 * ones), 893)


def test_the_files_of_a_study_take_its_source_unit_scale_and_shift(folder, load):
    xyz = load().problem.mesh.xyz
    table(folder / "f.csv", "x,y,z,T", (xyz - [0, 0, 7]) / 1000, 373.15 + 100 * xyz[:, 2])
    study = load(
        "[temperature]\ninitial = 20\nmean = 'f.csv'\nsource_unit = 'K'\nsource_scale = 1000\n"
        "source_shift = [0, 0, 7]"
    )
    assert_allclose(study.problem.heating.mean, 100 + 100 * xyz[:, 2])
    assert_allclose(taken(study, folder / "f.csv")[0], 100 + 100 * xyz[:, 2])


def test_a_deviation_in_fahrenheit_is_scaled_and_not_shifted(folder, load):
    uniform(folder, load(), "std [°F]", 18)
    assert_allclose(
        load(HEAT + "random = { std = 'f.csv', correlation_length = 1 }").random.std, 10
    )


def test_a_deck_with_a_transient_takes_transients_and_single_fields(folder):
    study = Study.load(folder / "blade.inp")
    mesh, times = study.problem.mesh, [0.5, 1, 1.5, 2]
    run = frd(folder / "run.frd", mesh, [(1, 0.5, 100), (1, 1.5, 700), (2, 2, 200)])
    for source in run, np.full((1, 2, len(mesh.xyz)), [[400.0], [200.0]]):
        transient = study.adapted_to(source)
        (field,) = taken(transient, source)
        assert_allclose(history(transient.problem, field, times), [210, 400, 300, 200])
    assert_allclose(transient.problem.heating.mean[:, 0], [300, 500])
    single = study.adapted_to(f"{run}:last")
    (field,) = taken(single, f"{run}:last")
    assert_allclose(history(single.problem, field, times), [160, 300, 250, 200])
    assert len(taken(study.adapted_to(f"{run}:untimed"), f"{run}:untimed")) == 3
    with pytest.raises(InputError, match="holds a transient, but single fields are taken"):
        taken(study, run)


@pytest.mark.parametrize(
    "change",
    [
        (
            "*STEP\n*STATIC\n*TEMPERATURE\nNALL, 500",
            "*STEP, AMPLITUDE=STEP\n*STATIC\n*TEMPERATURE\nNALL, 500",
        ),
        (
            "*STEP\n*STATIC\n*TEMPERATURE\nNALL, 300",
            "*AMPLITUDE, NAME=A\n0, .3, .3, 2, 1, 1\n"
            "*STEP\n*STATIC\n*TEMPERATURE, AMPLITUDE=A\nNALL, 300",
        ),
    ],
)
def test_a_decks_own_frames_give_its_own_history(folder, change):
    study = Study.load(edited(folder, change))
    problem, count = study.problem, len(study.transient)
    transient = study.adapted_to(np.zeros((1, count, len(problem.mesh.xyz)))).problem
    assert len(transient.heating.amplitudes) == count <= 4
    assert_allclose(
        history(transient, transient.heating.mean, problem.times),
        history(problem, problem.heating.mean, problem.times),
    )


def test_a_study_gives_a_deck_its_times_or_a_transient_mean(folder, load):
    frd(folder / "run.frd", load().problem.mesh, [(1, 0.1, 100), (1, 2, 290)])
    problem = load("[temperature]\ntimes = [0.123, 2]\nmean = 'run.frd'", top=DECK).problem
    assert 0.123 in problem.times
    assert_allclose(problem.heating.mean[:, 0], [102.3, 290])
    problem = load("[temperature]\nmean = 'run.frd'", top=DECK).problem
    assert_allclose(problem.heating.mean[:, 0], [190, 290])


def test_a_step_takes_the_last_temperatures_of_a_step_of_a_file(folder, load):
    frd(folder / "heat.frd", load().problem.mesh, [(1, 1, 70), (1, 2, 220), (2, 3, 420)])
    path = edited(
        folder,
        ("*TEMPERATURE\nNALL, 300.", "*TEMPERATURE, FILE=heat.frd"),
        ("*TEMPERATURE\nNALL, 500.", "*TEMPERATURE, FILE=heat.frd, BSTEP=2"),
    )
    problem = Study.load(path).problem
    assert_allclose(history(problem, problem.heating.mean, [0.5, 1, 2]), [120, 220, 420])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("FILE=heat.odb", "Abaqus's results"),
        ("FILE=heat, BSTEP=1", "Abaqus's results"),
        ("FILE=lost.frd", "lost.frd cannot be read"),
        ("FILE=heat.frd, BSTEP=3", "no temperatures in its step 3. Set BSTEP to one of 1"),
        ("FILE=heat.frd\n*TEMPERATURE\n1, 50.", "ignores the FILE"),
        ("BSTEP=1", "Add FILE="),
    ],
)
def test_a_file_of_temperatures_that_cannot_serve(folder, load, options, words):
    frd(folder / "heat.frd", load().problem.mesh, [(1, 1, 70)])
    with pytest.raises(InputError, match=rf"blade\.inp, line \d+: .*{words}"):
        Study.load(edited(folder, ("*TEMPERATURE\nNALL, 300.", f"*TEMPERATURE, {options}")))


def test_a_stored_study_keeps_how_it_takes_fields(folder, load):
    study = load("[temperature]\nsource_unit = 'K'\nsource_scale = 1000", top=DECK)
    write_model(folder / "study.h5", study)
    again, xyz = read_model(folder / "study.h5"), study.problem.mesh.xyz
    columns = np.tile([373.15, 673.15], (len(xyz), 1))
    path = table(folder / "f.csv", "x,y,z,T @ t=0,T @ t=3", xyz / 1000, columns)
    assert_allclose(taken(again.adapted_to(path), path)[0, :, 0], [200, 300])
