"""What is too many, too large or too deep is refused before any work."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from shell import contents, furnish, run

import romnet
from romnet.api import delivery as outputs
from romnet.study.keys import read_toml

DEEP = 20_000
NESTED = {
    "dotted": "a" + ".a" * DEEP + " = 1",
    "quoted": "a" + " . \"#\".'.'" * DEEP + " = 1",
    "table": "[a" + ".a" * DEEP + "]",
    "tables": "[[a" + ".a" * DEEP + "]]",
    "lists": "a = " + "[" * DEEP + "]" * DEEP,
    "inline": "a = " + "{a = " * DEEP + "1" + "}" * DEEP,
    "mixed": "a = " + ("[{a" + ".a" * 30 + " = ") * 100 + "1" + "}]" * 100,
}


@pytest.fixture
def here(tiny_study, tmp_path, monkeypatch):
    furnish(tmp_path, tiny_study)
    monkeypatch.chdir(tmp_path)
    romnet.sample("tiny.toml", 2, output="two.npy")
    romnet.sample(romnet.load("m.romnet").study, 2, output="own.npy")


@pytest.mark.parametrize(
    "line",
    [
        "sample tiny.toml -n 1000000000000 -o a.npy",
        "uq m.romnet -n 1000000000 -o uq",
        "uq m.romnet --paired 1000000000 -o uq",
        "validate m.romnet -n 1000000",
        "solve tiny.toml --workers 100000 -o a.npz",
    ],
)
def test_an_absurd_count_is_refused(here, capsys, line):
    before = contents(".")

    assert run(line) == 2
    assert "is too many" in capsys.readouterr().err
    assert contents(".") == before


@pytest.mark.parametrize("key", ["max_full_solves", "solves_per_cluster"])
def test_an_absurd_count_is_refused_in_a_study_but_not_in_a_stored_model(here, key):
    Path("tiny.toml").write_text(Path("tiny.toml").read_text() + f"{key} = {10**12}")

    with pytest.raises(romnet.InputError, match=f"training.{key} = {10**12} .* less than or equal"):
        romnet.Study.load("tiny.toml")
    assert getattr(romnet.Training(**{key: 10**12}), key) == 10**12


@pytest.mark.parametrize(
    "line",
    [
        "sample tiny.toml -n 1000 -o a.npy",
        "solve tiny.toml --steps -o a.vtu",
        "predict m.romnet own.npy -o a.npz",
        "export tiny.toml two.npy -o a.inp",
        "uq m.romnet -n 1000000 -o new/uq",
    ],
)
def test_an_output_larger_than_the_free_disk_is_refused(here, capsys, monkeypatch, line):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=10**9, free=5000))
    before = contents(".")

    assert run(line) == 2
    assert "0.005 MB free" in capsys.readouterr().err
    assert contents(".") == before


@pytest.mark.parametrize("steps", [False, True])
@pytest.mark.parametrize("suffix", ["npz", "vtu", "xdmf"])
def test_the_expected_size_is_just_below_the_real_one(here, monkeypatch, suffix, steps):
    expected, sizes = [], []
    monkeypatch.setattr(outputs, "check_room", lambda path, size, _: expected.append(size))
    for count in 2, 3:  # their difference is one field, without the mesh
        romnet.solve(
            "tiny.toml", np.load("two.npy")[[0] * count], output=f"a.{suffix}", steps=steps
        )
        sizes.append(sum(path.stat().st_size for path in Path().glob("a.*")))

    assert 0.6 < (expected[-1] - expected[0]) / np.diff(sizes)[0] <= 1


@pytest.mark.parametrize("text", NESTED.values(), ids=NESTED)
@pytest.mark.parametrize("line", ["inspect deep.toml", "uq m.romnet --quantities deep.toml -o uq"])
def test_deep_nesting_is_refused(here, capsys, line, text):
    Path("deep.toml").write_text(text)

    assert run(line) == 2
    assert "too deeply" in capsys.readouterr().err


def test_dots_in_texts_comments_and_numbers_are_no_nesting(tmp_path):
    dots = ".a" * 100
    (tmp_path / "a.toml").write_text(
        f'# it\'s {dots}\na = "\\"{dots}"\nb = \'\'\'\n\'{dots}\'\'\'\nc = """\n"{dots}"""\n'
        f"d = {[0.5] * 100}"
    )

    assert list(read_toml(tmp_path / "a.toml")) == list("abcd")
