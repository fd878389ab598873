"""A mistake in a study must be named, and never be another exception."""

import re
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from romnet.errors import InputError

TABLE = "table = 'steel.csv'"
HOLD = "[[boundary]]\nset = 'root'\n"
PRESS = "[[load]]\nset = 'top'\npressure = 1\n"
HEAT = "[temperature]\ninitial = 20\n"
ELASTIC = "young_modulus = 1\npoisson_ratio = 0\n"


@pytest.mark.parametrize(
    ("text", "material", "expected"),
    [
        ("", "yeild_stress = 3", "steel.yeild_stress = 3 is an unknown key. Did you mean 'yield_s"),
        ("[[boundary]]\nsett = 'a'", "", 'boundary[1].sett = "a" is an unknown key. Did you mean'),
        ("[training]\ntolerence = 0.1", "", "Did you mean 'tolerance'"),
        ("[training]\ntolerance = 2", "", "training.tolerance = 2 is not valid"),
        ("[time\n", "", "not valid TOML"),
        ("", "poisson_ratio = 0.5", "poisson_ratio = 0.5 is out of range"),
        ("", "poisson_ratio = '0.3'", "without quotes"),
        ("", "poisson_ratio = true", "poisson_ratio = true is not valid"),
        ("", "yield_stress = nan", "Write a finite number"),
        ("", "yield_stress = -3", "must be 0 or more"),
        ("", "yield_stress = 300e6", "same unit"),
        ("", "expansion = 12", "strain per degree"),
        ("", "table = 'steal.csv'", "Did you mean 'steel.csv'"),
        ("", "table = 'alloy.csv'", "nothing reads the column 'E', 'Rp0.2'"),
        ("", "hardening = { law = 'linear', modulus = 1 }", "yield_stress is missing"),
        ("", "hardening = { law = 'voce', modulus = 1 }", "modulus does not go with"),
        (
            "",
            f"{TABLE}\nhardening = {{ law = 'tabulated', table = 'flow.csv' }}",
            "make them agree",
        ),
        ("", "region = 'lower'", "no material to 1 elements of the set 'upper'"),
        ("", "region = 'top'", "is a surface"),
        (
            f"[materials.a]\nregion = 'EALL'\n{ELASTIC}[materials.b]\nregion = 'upper'\n{ELASTIC}",
            "",
            "b.region = \"upper\" overlaps the region of 'a'",
        ),
        (
            f"[materials.a]\nregion = 'lower'\nfailure_strain = 1\n{ELASTIC}"
            f"[materials.b]\nregion = 'upper'\nyield_stress = 0.01\n{ELASTIC}",
            "",
            "b.failure_strain is missing",
        ),
        ("[[boundary]]\nset = 'rot'\nux = 0", "", "not a set of the mesh. Did you mean 'root'"),
        ("[[boundary]]\nset = { point = [0, 0, 4.1] }\nux = 0", "", "nearest is at [0, 0, 4]"),
        ("[[boundary]]\nset = { nodes = [999] }\nux = 0", "", "node 999"),
        (HOLD, "", "imposes nothing"),
        (HOLD + "radial = 0", "", "needs an axis"),
        (HOLD + "radial = 1\ncylinder = { axis = [0, 0, 1] }", "", "on the cylinder's axis"),
        ("[[load]]\nset = { z = 2 }\npressure = 1", "", "no whole face"),
        ("[[load]]\ngravity = [0, 0, 1]", "", "density is missing, and load[1] needs it"),
        (PRESS + "force = [1, 0, 0]", "", "has pressure and force"),
        (PRESS + "amplitude = [[0.25, 1], [1, 0]]\n[time]\nsteps = 10", "", "over the time 0.25"),
        (PRESS + "[time]\nend = 100\nsteps = 10", "", "by default a ramp from time 0 to 1"),
        (PRESS + "amplitude = 'b'", "", "not under [amplitudes]"),
        ("[amplitudes.a]\npoints = [[1, 1]]", "", "used by nothing"),
        ("[amplitudes.a]\npoints = [[1, 1]]\ncycles = 2", "", "Close the cycle"),
        ("[time]\npoints = [0.5, 0.2]", "", "must rise"),
        ("[time]\npoints = [1]\nsteps = 2", "", "time.steps does not go with time.points"),
        (HEAT + "mean = 1200", TABLE, "1200 C, outside the table of material 'steel' (20 to 1100"),
        (HEAT + "mean = 1200", TABLE, "in kelvin?"),
        (HEAT + "mean = -300", "", "below absolute zero"),
        (HEAT + "mean = 'none.npy'", "", "temperature.mean: "),
        (HEAT + "amplitude = [[0, 1], [1, 1]]", "", "must be 0 at time 0"),
        (HEAT + "random = { std = -1, correlation_length = 1 }", "", "std = -1.0 must be above 0"),
        ("[temperature]\ninitial = 295.15", TABLE, "room temperature in kelvin"),
        ("[temperature]\nunit = 'K'", TABLE, "looks like Celsius"),
        ("[[boundary]]\nset = 5", "", "or a name in quotes"),
        ("[temperature]\nmean = 600", "", "initial is missing"),
        (HOLD + "ux = 0\namplitude = [[1, 1]]", "", "boundary[1].amplitude has no effect"),
        ("[[load]]\nset = 'top'\npressure = 0\namplitude = [[1, 1]]", "", "the load is 0"),
        (
            PRESS + "amplitude = 'a'\n[amplitudes.a]\npoints = [[1, 1], [2, 1]]\ncycle_start = 1",
            "",
            "cycle_start has no effect",
        ),
        ("[[boundary]]\nset = { nodes = 1, tolerance = 1 }\nux = 0", "", "set.tolerance has no"),
        ("", "unused_columns = ['a']", "has 'a', which is no unread column"),
        ("", "sheet = 'a'", "has no workbook"),
        (
            "",
            "expansion = 1e-5\nexpansion_kind = 'instantaneous'\nexpansion_datum = 0",
            "no effect",
        ),
        ("failure_strain = 1", "failure_strain = 2", "every material has its own"),
        ("[training]\nsolves_per_cluster = 2", "", "solves_per_cluster has no effect"),
        ("[training]\ndictionary = 'paper'\noffset = true", "", "offset has no effect"),
        ("[training.simplified]\nsteps = 2", "", "simplified.steps has no effect"),
        ("[training.simplified]\nsolver = 'full'\nmodes = 'all'", "", "modes has no effect"),
        ("[training]\ndissimilarity = 'input'\nsimplified.kept = [1]", "", "kept has no effect"),
        ("[temperature]\ninitial = 'hot.npy'", TABLE, "expansion_datum is missing"),
    ],
)
def test_mistakes_in_the_study(load, text, material, expected):
    with pytest.raises(InputError, match=rf"study\.toml.*{re.escape(expected)}"):
        load(text, material)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("1100,5000,10", "1200,0,0", r"young_modulus is 0 at 1200 C \(.*line 4\).*remove that row"),
        ("1100,", "600,", "lines 3 and 4: the temperature 600 is duplicated"),
        ("temperature", "Temperature [K]", 'in K, but the study\'s temperature.unit is "C"'),
        ("temperature", "Temperatures in kelvin\ntemperature", "temperatures in K"),
        ("temperature", "T [℉]", "temperatures in F"),
        ("temperature", "T_degF", "temperatures in F"),
        ("\n20,", "\n293,", "initial is 20 C, outside the table.*kelvin"),
        ("modulus,yield_stress", "modulus (GPa),yield_stress (MPa)", "converts no units"),
        ("expansion", "expansion (10^-6/K)", "no scale factor"),
        ("yield_stress", "yeild stress", "nothing reads the column 'yeild stress'"),
        ("200,", "n/a,", "line 3, column 'yield_stress': 'n/a' is not a finite number"),
    ],
)
def test_mistakes_in_the_table(load, folder, old, new, expected):
    table = folder / "steel.csv"
    table.write_text(table.read_text().replace(old, new))
    with pytest.raises(InputError, match=expected):
        load(HEAT, TABLE)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (PRESS, "load does not go with `deck`"),
        ("[materials.aloy]\nfailure_strain = 1", "Did you mean 'Alloy'"),
        ("mesh = 'part.inp'", "exactly one of mesh, deck"),
        ("integration = 'raised'", "the mesh has none"),
    ],
)
def test_mistakes_beside_a_deck(load, text, expected):
    with pytest.raises(InputError, match=expected):
        load(text, top="deck = 'blade.inp'")


PAGE = (Path(__file__).parents[2] / "docs" / "study.md").read_text(encoding="utf-8")
VALUES = ["0", "-1", "1e308", "1e-320", "9" * 400, "nan", "true", "''", "'tip'", '"\\u0000"', "[]"]
VALUES += ["[0]", "[0, 0, 0]", "[[0, 0]]", "[[-1, 1]]", "{}", "{ x = 0 }", "2020-01-01"]


@settings(
    derandomize=True,
    max_examples=300,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.sampled_from(re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL)), st.data())
def test_any_wrong_value_loads_or_is_an_input_error(load, example, data):
    spots = [m.span(1) for m in re.finditer(r'= (\[.*?\]+|"[^"]*"|[-\d.]+)', example)]
    start, end = data.draw(st.sampled_from(spots))
    text = example[:start] + data.draw(st.sampled_from(VALUES)) + example[end:]
    top = "" if re.match("mesh|deck", text) else 'mesh = "part.inp"'
    with suppress(InputError):
        times = load(text, "density = 8e-9", top).problem.times
        assert times[0] > 0 and (times[1:] > times[:-1]).all()
