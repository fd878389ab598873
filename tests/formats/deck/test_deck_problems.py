import warnings

import numpy as np
import pytest
from decks import PLASTIC, SECTION, STEEL, USER_FILES, bar, needs_files, saved, step
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from problems import solve

from romnet.errors import InputError
from romnet.formats.deck import read_deck, unsupported_keywords

HELD = "*BOUNDARY\nX0, 1\nY0, 2\nZ0, 3\n"


def model(laws=PLASTIC):
    return bar("hex8", "C3D8") + STEEL + laws + SECTION + HELD


def heat(*cards):
    return model() + "".join(step(card, "*STATIC, DIRECT\n0.5, 1.") for card in cards)


def history(problem, field, node=0):
    heating = problem.heating
    frames = [(field, heating.amplitudes[0]), *((f.values, f.amplitude) for f in heating.fixed)]
    start = heating.initial[node]
    return start + sum(curve(problem.times) * (values[node] - start) for values, curve in frames)


CYCLE = heat(*(f"*TEMPERATURE\nNALL, {t}" if t else "" for t in (200, 600, None, 100, 600)))


def test_a_field_replaces_the_hottest_step_and_those_that_keep_or_repeat_it(tmp_path):
    problem = read_deck(saved(tmp_path, CYCLE))
    assert_allclose(problem.heating.mean, 600)
    assert_allclose(
        history(problem, np.full(12, 700.0)), [110, 200, 450, 700, 700, 700, 400, 100, 400, 700]
    )


def test_another_step_can_take_the_field(tmp_path):
    problem = read_deck(saved(tmp_path, CYCLE), field_step=1, last_step=3)
    assert_allclose(history(problem, np.full(12, 300.0)), [160, 300, 450, 600, 600, 600])


def test_under_an_amplitude_the_field_is_the_hottest_moment(tmp_path):
    text = heat("*TEMPERATURE, AMPLITUDE=A\nNALL, 100.", "")
    problem = read_deck(saved(tmp_path, "*AMPLITUDE, NAME=A\n0, 0.2, 0.5, 4.2, 1, 2.2\n" + text))
    assert_allclose(problem.heating.mean, 420)
    assert_allclose(history(problem, np.full(12, 620.0)), [620, 320, 320, 320])


def test_a_deck_without_temperatures_takes_a_field_over_its_first_step(tmp_path):
    problem = read_deck(saved(tmp_path, heat("", "")))
    assert_allclose(history(problem, np.full(12, 120.0)), [70, 120, 120, 120])


def test_the_decks_own_temperatures_widen_the_range_of_its_tables(tmp_path):
    (material,) = read_deck(saved(tmp_path, heat("*TEMPERATURE\nX1, 850."))).materials
    assert (material.coldest, material.hottest) == (0, 850)


def test_a_single_increment_is_divided_only_where_the_path_matters(tmp_path):
    pull = step("*BOUNDARY\nX1, 1, 1, 0.01", "*STATIC")
    assert len(read_deck(saved(tmp_path, model("") + pull)).times) == 1
    assert_allclose(read_deck(saved(tmp_path, model() + pull)).times, [0.25, 0.5, 0.75, 1])
    assert read_deck(saved(tmp_path, model() + pull)).awaits_refinement


def test_increments_land_on_the_corners_of_an_amplitude_and_follow_its_swings(tmp_path):
    text = model() + "*AMPLITUDE, NAME=A\n0, 0, 0.013, 1, 0.027, -1, 1, 0\n"
    problem = read_deck(
        saved(tmp_path, text + step("*BOUNDARY, AMPLITUDE=A\nX1, 1, 1, 0.01", "*STATIC"))
    )
    (motion,) = problem.supports[-1].motions
    path = motion.values[0] * motion.amplitude(np.r_[0, problem.times])
    assert_allclose([path.min(), path.max()], [-0.01, 0.01])
    assert abs(np.diff(path)).max() < 0.0025001  # a quarter of the peak, before refinement
    assert problem.open_steps.all()


@pytest.mark.parametrize(
    ("law", "strain"),
    [
        ("*PLASTIC, HARDENING=KINEMATIC\n200, 0\n700, 0.05\n1200, 0.1\n", 0.005),
        (
            "*PLASTIC, HARDENING=COMBINED, DATA TYPE=PARAMETERS\n200, 10000, 0\n"
            "*CYCLIC HARDENING, PARAMETERS\n200, 0, 1\n",
            0.005,
        ),
    ],
)
def test_kinematic_hardening_gives_a_symmetric_loop(tmp_path, law, strain):
    loads = [step(f"*DLOAD\n2, P4, {stress}") for stress in (-250, 250)]
    results = solve(read_deck(saved(tmp_path, model(law) + "".join(loads))), steps=True)
    peak = 2 * (strain + 250 / 198000)
    assert_allclose(results.step_displacement[0, [3, 7], -1, 0], [peak, -peak], rtol=1e-6)


def test_combined_hardening_adds_the_cyclic_curve_to_the_kinematic_one(tmp_path):
    law = "*PLASTIC, HARDENING=COMBINED\n200, 0\n6200, 1\n*CYCLIC HARDENING\n200, 0\n4200, 1\n"
    loads = [step(f"*DLOAD\n2, P4, {stress}") for stress in (-250, 250)]
    results = solve(read_deck(saved(tmp_path, model(law) + "".join(loads))))
    assert_allclose(results.plastic_strain, 0.005 + (250 - (220 - 30)) / 10000, rtol=1e-6)


def test_creep_under_a_steady_stress_follows_the_closed_form(tmp_path):
    text = model("*CREEP\n1e-12, 3., -0.5\n") + step("*DLOAD\n2, P4, -100.", "*VISCO\n10., 400.")
    results = solve(read_deck(saved(tmp_path, text)))
    assert_allclose(results.plastic_strain, 1e-12 * 100**3 * 400**0.5 / 0.5, rtol=1e-6)


ABAQUS = "*Preprint, echo=NO\n"


@pytest.mark.parametrize(("head", "law"), [(ABAQUS, ""), ("", ", law=STRAIN")])
def test_abaqus_s_default_creep_without_hardening_is_nortons(tmp_path, head, law):
    text = head + model(f"*Creep{law}\n1e-12, 3., 0.\n")
    text += step("*DLOAD\n2, P4, -100.", "*VISCO\n10., 400.")
    assert_allclose(solve(read_deck(saved(tmp_path, text))).plastic_strain, 4e-4, rtol=1e-6)


SIGNS = [ABAQUS, "*Output, field\n", "*Boundary\nX0, XSYMM\n", "*System\n"]


@pytest.mark.parametrize(("head", "halfway"), [("", 0.01), *((sign, 0.005) for sign in SIGNS)])
def test_only_abaqus_ramps_a_displacement_in_a_visco_step(tmp_path, head, halfway):
    pull = step("*BOUNDARY\nX1, 1, 1, 0.01", "*VISCO, DIRECT\n1., 2.")
    (motion,) = read_deck(saved(tmp_path, head + model() + pull)).supports[-1].motions
    assert_allclose(motion.values[0] * motion.amplitude([1, 2]), [halfway, 0.01])


GRAVITY = "*DLOAD\nEALL, GRAV, 1, 0, %s"
IN_A_PART = f"*Part, name=P\n{model()}*End Part\n*Instance, name=I, part=P\n*End Instance\n"


def test_abaqus_s_gravity_turns_after_op_new(tmp_path):
    second = step(GRAVITY.replace("DLOAD", "DLOAD, OP=NEW") % "1, 0")
    loads = read_deck(saved(tmp_path, ABAQUS + model() + step(GRAVITY % "0, 1") + second)).loads
    assert_allclose(sum(load.acceleration * load.amplitude(2) for load in loads), [0, 1, 0])


def test_of_two_amplitudes_with_one_name_the_first_counts(tmp_path):
    text = model() + "*AMPLITUDE, NAME=A\n0, 0, 1, 2\n*AMPLITUDE, NAME=a\n0, 0, 1, 3\n"
    with pytest.warns(UserWarning, match="the name a is taken"):
        (load,) = read_deck(saved(tmp_path, text + step("*CLOAD, AMPLITUDE=A\n12, 1, 1."))).loads
    assert_allclose(load.vectors * load.amplitude(1), [[2, 0, 0]])


def test_a_number_in_a_data_line_is_a_node_even_if_a_set_has_that_name(tmp_path):
    text = model() + "*NSET, NSET=12\n9, 10\n" + step("*CLOAD\n12, 1, 1.5+1\nX0, 2, 0")
    (load,) = read_deck(saved(tmp_path, text)).loads
    assert (load.nodes.tolist(), load.vectors.tolist()) == ([11], [[15, 0, 0]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ABAQUS + model("*Creep\n1e-12, 3., -0.5\n") + step(), "strain-hardening"),
        (ABAQUS + model(PLASTIC + "*Creep\n1e-12, 3., 0.\n") + step(), "below the yield"),
        (model(PLASTIC + "*Creep, law=TIME\n1e-12, 3., 0.\n") + step(), "below the yield"),
        (model().replace("0.3, 0.", "0.3, -200.").split("*INITIAL")[0] + step(), "deck has none"),
        (ABAQUS + model(PLASTIC + "*Creep\n1e-12, 3., -0.5\n") + step(), "below the yield"),
        (
            ABAQUS + model() + step(GRAVITY % "0, 1") + step(GRAVITY % "1, 0"),
            "may replace the grav",
        ),
        (model() + step() + "*EQUATION\n2\n12, 1, 1., 11, 1, -1.\n" + step(), "belongs above"),
        (model() + step("*CLOAD, TIME DELAY=1\nX1, 1, 1."), "shifts an amplitude"),
        (IN_A_PART + step(), r"\*BOUNDARY does not belong in a part"),
        (model() + step(options=", NLGEOM"), r"line \d+: romnet lacks \*STEP, NLGEOM,"),
        (model() + "*Contact Pair, interaction=A\n" + step(), r"lacks \*CONTACT PAIR"),
        (model() + "*SHELL SECTION\n" + step(), r"lacks \*SHELL SECTION"),
        (model().replace("*ELASTIC", "*ELASTIC, TYPE=ORTHO") + step(), "TYPE=ORTHO"),
        (model() + step("*DLOAD\nEALL, BX, 1."), r"lacks \*DLOAD of type BX"),
        (model() + step() + step("*BOUNDRY"), r"BOUNDRY.*--last-step 1"),
        (model() + step() + step("*BOUNDARY\nX1, 1"), "step 2 starts to hold direction 1 of"),
        (model() + step() + step("*BOUNDARY, OP=NEW\nX0, 1"), "step 2 frees"),
        (model(), r"no \*STEP"),
        (model() + step()[:-10], r"no \*END STEP"),
        (model() + "*CLOAD\nX1, 1, 1.\n" + step(), "belongs between"),
        (model() + step("*CLOAD, AMPLITUDE=B\nX1, 1, 1."), "no .AMPLITUDE is named 'B'"),
        (model() + step("*CLOAD\n99, 1, 1."), "node 99 is not defined"),
        (model() + step("*CLOAD\nX1, 5, 1."), "direction 1 to 3"),
        (model() + step("*CLOAD\nX1, 1, 1,5"), "takes 2 numbers here, not 3"),
        (model() + step(procedure="*STATIC, DIRECT\n1e-9, 1."), "increments are too small"),
        (model().replace("NALL, 20.", "X0, 20.") + step(), "8 nodes, .* no initial"),
        (model().replace("0.3, 800.", "0.3, 0.") + step(), "temperature 0 twice"),
        (model().replace("0.3, 800.", "0.5, 800.") + step(), "Poisson"),
        (model().replace("ELSET=EALL, MAT", "ELSET=1, MAT") + step(), "such as 2, have no mat"),
        (model(PLASTIC.replace("C\n", "C, HARDENING=KINEMATIC\n")) + step(), "curved table"),
        (
            model().replace("*DENSITY\n7.8e-9\n", "") + step("*DLOAD\nEALL, GRAV, 1, 0, 0, 1"),
            r"needs a \*DENSITY",
        ),
        (
            model() + step("*DLOAD\nEALL, CENTRIF, 1, 0,0,0, 0,0,1\n1, CENTRIF, 1, 0,0,0, 0,0,1"),
            "spin the same elements",
        ),
    ],
)
def test_what_cannot_be_solved_as_written_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_deck(saved(tmp_path, text))


def test_output_requests_and_steps_after_the_last_are_skipped(tmp_path):
    first = step("*Output, field\n*Node Output\nU\n*Restart, write", options=", nlgeom=NO")
    path = saved(tmp_path, model() + first + step(procedure="*FREQUENCY\n3"))
    assert len(read_deck(path, last_step=1).times) == 4
    assert [line.split(": ")[-1] for line in unsupported_keywords(path)] == ["*FREQUENCY"]
    with pytest.raises(InputError, match="the last step is 3"):
        read_deck(path, last_step=3)


@needs_files
def test_a_real_disk_sector_reads_up_to_its_frequency_step():
    problem = read_deck(USER_FILES / "inp_disk_segment_c3d20.inp", last_step=1)
    assert (problem.heating.mean.max(), problem.loads[0].speed_squared) == (900, 1e10)
    assert problem.equations[0].rows.max() + 1 >= 3 * 90


RICH = (
    model(PLASTIC + "*CREEP\n1e-12, 3., 0.\n")
    + "*AMPLITUDE, NAME=A\n0., 0., 1., 1.\n*TIME POINTS, NAME=P, GENERATE\n0., 1., 0.5\n"
    + "*TRANSFORM, NSET=X1, TYPE=C\n0., 0., 0., 0., 0., 1.\n*SURFACE, NAME=S\n2, S4\n"
    + "*EQUATION\n2\n12, 1, 1., 11, 1, -1.\n"
    + step("*CLOAD, AMPLITUDE=A\nX1, 1, 2.\n*DSLOAD\nS, P, 1.\n*TEMPERATURE\nX1, 90.", "*STATIC")
    + step("*DLOAD\nEALL, GRAV, 1., 0., 0., 1.\n*EL FILE, TIME POINTS=P", "*VISCO\n0.1, 1.")
)
DAMAGE = ["", "0", "-1", "1e300", "1e-300", "9" * 30, "x", "*", "²", "X0", "1, 1", "\n", "="]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(random=st.randoms(use_true_random=True))
def test_a_damaged_deck_is_read_or_refused_and_never_crashes(tmp_path_factory, random):
    rows = [line.split(",") for line in RICH.splitlines()]
    row = random.choice(rows)
    if random.random() < 0.25:
        rows.remove(row)
    else:
        row[random.randrange(len(row))] = random.choice(DAMAGE)
    path = saved(tmp_path_factory.getbasetemp(), "\n".join(map(",".join, rows)), "damaged.inp")
    try:
        with warnings.catch_warnings(action="ignore"):
            problem = read_deck(path)
    except InputError as error:
        assert "damaged.inp" in str(error)
    else:
        assert (np.diff(problem.times, prepend=0) > 0).all()
