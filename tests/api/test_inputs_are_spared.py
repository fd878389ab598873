"""No output replaces an input, however that was reached."""

import os
from pathlib import Path

import h5py
import numpy as np
import pytest
from shell import contents, furnish, run

import romnet
from romnet.formats.results import write_vtu
from romnet.formats.side_files import side_files


@pytest.fixture
def here(tiny_study, tmp_path, monkeypatch):
    furnish(tmp_path, tiny_study)
    monkeypatch.chdir(tmp_path)
    mesh = romnet.Study.load("tiny.toml").problem.mesh
    field = np.full(len(mesh.xyz), 500.0)
    Path("runs").mkdir()
    for name in "a", "b":
        np.savez(f"runs/{name}.npz", temperature=field)
    write_vtu(Path("hot.vtu"), mesh, {"T": field, "U": field}, {})
    np.save("two.npy", [field, field])
    return tmp_path


def refused(line, capsys):
    before = contents(".")
    status, said = run(line), capsys.readouterr().err
    return status == 2 and "would be lost" in said and contents(".") == before


@pytest.mark.parametrize(
    "line",
    [
        "solve tiny.toml runs -o runs/b.npz",
        "solve tiny.toml runs/*.npz -o runs/../runs/a.npz",
        "solve tiny.toml hot.vtu:T -o hot.vtu",
        "train tiny.toml --fields runs -o runs/a.npz",
        "train tiny.toml -o steel.csv",
        "export tiny.toml runs -o runs/a.npz",
        "export tiny.toml -o bar.vtu",
    ],
)
def test_through_a_folder_a_glob_a_column_or_a_study(here, capsys, line):
    assert refused(line, capsys)


@pytest.mark.parametrize("link", [os.link, os.symlink])
@pytest.mark.parametrize(
    ("source", "name", "line"),
    [
        ("hot.vtu", "link.vtu", "solve tiny.toml link.vtu:T -o hot.vtu"),
        ("hot.vtu", "link.vtu", "solve tiny.toml hot.vtu:T -o link.vtu"),
        ("two.npy", "out.xdmf.h5", "solve tiny.toml two.npy -o out.xdmf"),
        ("steel.csv", "deck-2.inp", "export tiny.toml two.npy -o deck.inp"),
        ("m.romnet", "page.html", "report m.romnet -o page.html"),
        ("m.romnet", "summary.json", "uq m.romnet -n 4 --failure-strain 0.1 -o ."),
    ],
)
def test_through_a_link_and_in_side_outputs(here, capsys, link, source, name, line):
    link(source, name)

    assert refused(line, capsys)


def test_through_an_include(here, capsys):
    assert run("export tiny.toml -o part.inp") == 0
    Path("job.inp").write_text("*INCLUDE, INPUT=part.inp\n")

    assert refused("export job.inp -o part.inp", capsys)


def test_the_data_of_an_xdmf_mesh(here, capsys):
    assert run("solve tiny.toml -o mesh.xdmf") == 0
    Path("other.toml").write_text(Path("tiny.toml").read_text().replace("bar.vtu", "mesh.xdmf"))

    assert refused("sample other.toml -n 1 -o mesh.xdmf.h5", capsys)


def test_the_files_that_hdf5_links_to_are_known(tmp_path):
    layout = h5py.VirtualLayout((3,), float)
    layout[:] = h5py.VirtualSource("virtual.h5", "T", (3,))
    with h5py.File(tmp_path / "all.h5", "w") as file:
        file["runs/a"] = h5py.ExternalLink("linked.h5", "T")
        file.create_virtual_dataset("b", layout)
        file.create_dataset("c", (3,), float, external="raw.bin")

    expected = {tmp_path / name for name in ("linked.h5", "virtual.h5", "raw.bin")}
    assert expected <= set(side_files(tmp_path / "all.h5"))


def test_the_worst_fields_of_an_earlier_uq(here, capsys):
    Path("uq").mkdir()
    romnet.sample(romnet.load("m.romnet").study, 3, output="uq/worst.npy")

    assert refused("uq m.romnet uq/worst.npy -o uq", capsys)


def test_a_result_that_has_joined_the_inputs_is_named_as_the_cause(here, capsys):
    assert run("solve tiny.toml runs -o runs/out.vtu") == 0

    assert refused("solve tiny.toml runs -o runs/out.vtu", capsys)


@pytest.mark.parametrize("line", ["solve tiny.toml -o a.xdmf", "export tiny.toml runs -o a.inp"])
def test_a_command_replaces_its_own_earlier_output(here, line):
    assert run(line) == 0
    first = set(contents("."))

    assert run(line) == 0
    assert set(contents(".")) == first


def test_a_study_that_was_loaded_earlier_spares_its_files(here):
    study = romnet.Study.load("tiny.toml")
    os.chdir("runs")

    with pytest.raises(romnet.InputError, match="would be lost"):
        romnet.solve(study, output="../bar.vtu")
    with pytest.raises(romnet.InputError, match="would be lost"):
        romnet.sample(study, 1, output="../steel.csv")


def test_a_loaded_model_spares_its_file_from_all_but_a_model(here):
    model = romnet.load("m.romnet").with_failure_strain(0.125)
    os.chdir("runs")

    with pytest.raises(romnet.InputError, match="would be lost"):
        romnet.export(model.study, output="../m.romnet")
    model.save("../m.romnet")
    assert romnet.load("../m.romnet").study.problem.materials[0].failure_strain == 0.125


def test_a_pipe_is_no_output(here, capsys):
    os.mkfifo("pipe.npz")

    assert run("solve tiny.toml -o pipe.npz") == 2
    assert Path("pipe.npz").is_fifo()


def test_through_hdf5_and_its_links(here, capsys):
    with h5py.File("linked.h5", "w") as file:
        file["T"] = np.load("two.npy")
    with h5py.File("runs/all.h5", "w") as file:
        file["temperature"] = h5py.ExternalLink("../linked.h5", "T")

    assert refused("export tiny.toml runs -o runs/all.h5", capsys)
    assert refused("train tiny.toml --fields runs/all.h5 -o linked.h5", capsys)
