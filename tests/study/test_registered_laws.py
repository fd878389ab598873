"""`law = { name = ... }`, for a law that is not von Mises's."""

import re
from dataclasses import dataclass
from typing import ClassVar

import pytest
from numpy.testing import assert_allclose

from romnet.errors import InputError
from romnet.fem.curve import Curve
from romnet.materials.law import LAWS, Law


@dataclass(frozen=True, eq=False)
class Hooke(Law):
    young_modulus: Curve
    poisson_ratio: Curve

    bounds: ClassVar = {"poisson_ratio": (-1, 0.5)}


@pytest.fixture
def load_law(load, monkeypatch):
    monkeypatch.setitem(LAWS, "hooke", f"{__name__}:Hooke")
    return lambda law, more="": load(f"[materials.steel]\nlaw = {{ {law} }}\n{more}")


NAMED = "name = 'hooke', poisson_ratio = -0.2"


def test_coefficients_are_numbers_or_columns(load_law):
    study = load_law(f"{NAMED}, young_modulus = 'young_modulus'", "table = 'steel.csv'")

    (material,) = study.problem.materials
    assert_allclose(material.law.young_modulus([20, 310]), [2e5, 1.5e5])
    assert material.law.poisson_ratio(500) == -0.2
    assert material.expansion.curve(600) == 1.4e-5
    assert (material.coldest, material.hottest) == (20, 1100)


@pytest.mark.parametrize(
    ("law", "more", "expected"),
    [
        ("", "", "law.name is missing. The other laws are: "),
        ("name = 'hook'", "", 'law.name = "hook" is not one of the other laws. Did you mean \'h'),
        ("name = 'von_mises'", "", "For von Mises, leave out `law`"),
        (NAMED, "", "law.young_modulus is missing. The hooke law needs it"),
        (f"{NAMED}, yung_modulus = 1", "", "= 1.0 is an unknown key. Did you mean 'young_modulus'"),
        (f"{NAMED}, young_modulus = 0", "", "= 0.0 is out of range. It must be above 0."),
        ("name = 'hooke', young_modulus = 1, poisson_ratio = 1", "", "lie between -1 and 0.5"),
        (f"{NAMED}, young_modulus = true", "", "law.young_modulus = true is not valid"),
        (f"{NAMED}, young_modulus = 'E'", "", "is not a column of the material's table"),
        (f"{NAMED}, young_modulus = 1", "yield_stress = 1", "yield_stress does not go with `law`"),
        (f"{NAMED}, young_modulus = 'E'", "table = 'alloy.csv'", "has no expansion, and nothing"),
    ],
)
def test_mistakes_are_named(load_law, law, more, expected):
    with pytest.raises(InputError, match=rf"study\.toml.*{re.escape(expected)}"):
        load_law(law, more)
