"""A small notched bar, pulled while it heats, that is solved in a blink and trained in seconds."""

import numpy as np
import pytest
from boxes import box
from hypothesis import settings
from hypothesis.internal.conjecture import providers

import romnet
from romnet.formats.results import write_vtu

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")
# Hypothesis also draws the literals of the modules imported so far, so that its examples would
# change with every edit of the source, and with the order of the tests.
providers._get_local_constants = lambda: providers._local_constants

TINY_STUDY = """
mesh = "bar.vtu"

[materials.steel]
table = "steel.csv"
poisson_ratio = 0.3
hardening = { law = "voce", saturation = 200.0, rate = 10.0 }
failure_strain = 0.05

[[boundary]]
set = { x = 0.0 }
ux = 0.0

[[boundary]]
set = { y = 0.0 }
uy = 0.0

[[boundary]]
set = { z = 0.0 }
uz = 0.0

[[boundary]]
set = { x = 12.0 }
ux = 0.25

[time]
steps = 4

[temperature]
unit = "C"
initial = 20.0
mean = 500.0

[temperature.random]
std = 30.0
correlation_length = 15.0
modes = 20

[training]
fields = 200
clusters = 3
tolerance = 0.03
generated_fields = 200
"""

STEEL = """temperature,young_modulus,yield_stress,expansion
20,210000,460,1.2e-5
400,150000,400,1.35e-5
600,70000,220,1.45e-5
1000,10000,20,1.5e-5
"""


def notch(xyz):
    x, y, z = xyz.T
    return np.c_[x, y * (1 - 0.25 * np.exp(-((x - 5) ** 2) / 4)), z]


@pytest.fixture(scope="session")
def tiny_study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    write_vtu(folder / "bar.vtu", box("hex8", (16, 5, 2), (12, 4, 1), warp=notch), {}, {})
    (folder / "steel.csv").write_text(STEEL)
    (folder / "tiny.toml").write_text(TINY_STUDY)
    return folder / "tiny.toml"


@pytest.fixture(scope="session")
def tiny_model(tiny_study):
    """Also saved beside the study as tiny.romnet, with its work in tiny.romnet.work."""
    return romnet.train(tiny_study, output=tiny_study.with_suffix(".romnet"))
