"""A model of each released format opens, whole, and predicts what it did."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import romnet


@pytest.mark.filterwarnings("ignore:.*Train it again")
@pytest.mark.parametrize("version", [1])
def test_a_released_model_predicts_as_it_did(version, tmp_path):
    path = Path(__file__).parents[1] / "models" / f"format-{version}.romnet"
    model, then = romnet.load(path), np.load(path.with_suffix(".npz"))

    now = model.predict(then["fields"])

    assert_array_equal(now.cluster, then["cluster"])
    assert_allclose(now.damage, then["damage"], atol=2e-3 * then["damage"].max())
    assert_allclose(now.estimated_error, then["estimated_error"], rtol=0.05)
    assert_allclose(model.draw(2, 1, "sample")[np.arange(2)], then["fields"][:2], rtol=1e-5)
    romnet.report(model, output=tmp_path / "report.html")
    assert "tiny" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_released_surrogate_with_an_image_network_answers_as_it_did():
    tests = Path(__file__).parents[1]
    physics = runpy.run_path(str(tests.parent / "examples" / "hot_spot.py"))["HotSpot"](12)
    then = np.load(tests / "models" / "format-1-surrogate.npz")

    surrogate = romnet.load_surrogate(tests / "models" / "format-1-surrogate.romnet", physics)
    now = surrogate.predict(then["inputs"], fallback=False)

    assert_allclose(now.membership, then["membership"], atol=1e-3)
    assert_allclose(now.estimated_error, then["estimated_error"], rtol=0.05)
    hottest = then["temperature"].max()
    assert_allclose(now.outputs["temperature"], then["temperature"], atol=2e-3 * hottest)
