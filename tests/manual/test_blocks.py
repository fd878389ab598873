"""Every block of the manual runs, and so do the programs and studies of the manual of 0.2.0."""

import runpy
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import plotly.graph_objects as go
import pytest
from boxes import box
from decks import mesh_text
from manual.blocks import PAGES, ROOT, Block, Reader, blocks_of

import romnet
from romnet.fem.shapes import SHAPES
from romnet.formats.mesh_checks import mirror_order
from romnet.formats.results import write_vtu

# The tutorial has a test of its own, and the blocks of the architecture page change the source.
FOLLOWED = [p for p in PAGES if blocks_of(p) and p.stem not in ("tutorial", "architecture")]
RELEASED = sorted(Path(__file__).with_name("release-0.2.0").glob("*.md"))

TRAINING = """
[training]
fields = 60
clusters = 2
tolerance = 0.05
generated_fields = 0
offset = false
"""
STUDY = """mesh = "part.inp"
integration = "full"

[materials.steel]
table = "steel.csv"
poisson_ratio = 0.3
hardening = { law = "linear", modulus = 5000.0 }
failure_strain = 0.05

[[boundary]]
set = "root"
ux = 0.0
uy = 0.0
uz = 0.0

[[boundary]]
set = "tip"
uz = 0.08

[time]
steps = 2

[temperature]
initial = 20.0
mean = 500.0

[temperature.random]
std = 10.0
correlation_length = 15.0
modes = 4
"""
DECK = """*MATERIAL, NAME=Alloy
*ELASTIC
200000., 0.3
*PLASTIC
300., 0.
800., 0.1
*EXPANSION
1e-5
*SOLID SECTION, ELSET=EALL, MATERIAL=Alloy
*INITIAL CONDITIONS, TYPE=TEMPERATURE
NALL, 20.
*BOUNDARY
root, 1, 3
tip, 3
""" + "".join(
    f"*STEP\n*STATIC, DIRECT\n1., 1.\n*TEMPERATURE\nNALL, {heat}\n*END STEP\n"
    for heat in (300, 500)
)
TABLES = {
    "alloy.csv": "T,E,Rp0.2,alpha,K\n0,2e5,900,1.2e-5,900\n1100,1e5,300,1.6e-5,600\n",
    "flow.csv": "plastic_strain,stress\n0,300\n0.1,400\n",
}


def write_med(path, mesh):
    with h5py.File(path, "w") as file:
        part = file.create_group("ENS_MAA/part")
        part.attrs["DIM"] = 3
        part["NOE/COO"] = mesh.xyz.T.ravel()
        part["MAI/H20/NOD"] = mesh.blocks[0].nodes[:, mirror_order(SHAPES["hex20"])].T.ravel() + 1


@pytest.fixture(scope="module")
def files(tiny_study, tiny_model, tmp_path_factory):
    """What the pages speak of. The plate is the tiny model; the part and the blade are a bar of two
    elements, since some blocks train it, also with CalculiX."""
    folder = tmp_path_factory.mktemp("manual")
    mesh = box("hex20", (1, 1, 2), size=(1, 1, 4))
    z = mesh.xyz[:, 2]
    part = mesh_text(mesh, root=z == 0, tip=z == 4)
    part += "*ELSET, ELSET=lower\n1\n*ELSET, ELSET=upper\n2\n"
    texts = {"part.inp": part, "blade.inp": part + DECK, "study.toml": STUDY + TRAINING}
    for name, text in (texts | TABLES).items():
        (folder / name).write_text(text)
    shutil.copy(tiny_study.with_name("steel.csv"), folder)
    shutil.copy(tiny_study.with_suffix(".romnet"), folder / "plate.romnet")
    write_med(folder / "blade.med", mesh)

    model = romnet.train(folder / "study.toml", output=folder / "part.romnet")
    fields = model.study.sample(20, seed=5)
    arrays = {"hot": 100 + 100 * z, "scatter": 1 + z, "fields": fields[:2]}
    arrays |= {"thermal-runs/runs": fields[:18], "new-runs/runs": fields[18:]}
    for name, values in arrays.items():
        (folder / name).parent.mkdir(exist_ok=True)
        np.save(folder / name, values)
    return folder


@pytest.fixture
def folder(files, tmp_path, monkeypatch):
    shutil.copytree(files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(go.Figure, "show", go.Figure.to_json)  # it would open a browser
    return tmp_path


@pytest.fixture
def readme(monkeypatch):
    """The reader cuts down the training of the study that `init` wrote."""
    init = romnet.init

    def init_and_edit(**options):
        study = init(**options)
        study.write_text(study.read_text().partition("\n[training]")[0] + TRAINING)
        return study

    monkeypatch.setattr(romnet, "init", init_and_edit)
    return Reader()


@pytest.fixture
def uncertainty(folder, tiny_model):
    (folder / "runs").mkdir()
    for run, field in enumerate(tiny_model.study.sample(16, seed=5)):
        write_vtu(folder / f"runs/{run}.vtu", tiny_model.study.problem.mesh, {"T": field}, {})
    return Reader()


@pytest.fixture
def snapshots(folder):
    """The page says how to make the files only after it has used them."""
    (folder / "runs").mkdir()
    Reader().follow(b for b in blocks_of(ROOT / "docs/snapshots.md") if b.language == "inp")
    return Reader()


@pytest.fixture
def parallel(folder, monkeypatch):
    """Clusters in this process stand for the one at `host`, and for SLURM's."""
    distributed = pytest.importorskip("distributed")

    class Cluster(distributed.LocalCluster):
        def __init__(self, **_):
            local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
            super().__init__(n_workers=1, threads_per_worker=1, processes=False, **local)

        def scale(self, n=1, jobs=None):
            return super().scale(n)

    monkeypatch.setitem(sys.modules, "dask_jobqueue", SimpleNamespace(SLURMCluster=Cluster))
    shutil.copy("study.toml", "blade.toml")
    shutil.copytree("part.romnet.work", "blade.romnet.work")
    with Cluster() as cluster:
        yield Reader(replacements={"tcp://host:8786": cluster.scheduler_address})


@pytest.fixture
def physics():
    example = runpy.run_path(str(ROOT / "examples/hot_spot.py"))
    images = example["draw_images"](105, 8, seed=0)
    return Reader(
        {"physics": example["HotSpot"](8), "inputs": images[5:], "new_inputs": images[:5]}
    )


def changed(page):
    """The blocks of a released page that the manual no longer has. The others run with it."""
    current = {block.text for today in FOLLOWED for block in blocks_of(today)}
    return [block for block in blocks_of(page) if block.text not in current]


def reader_of(page, request):
    """A page that needs more than the folder has a fixture of its name."""
    name = page.stem.lower()
    return request.getfixturevalue(name) if name in globals() else Reader()


@pytest.mark.parametrize("page", FOLLOWED, ids=lambda page: page.name)
def test_every_block_runs(page, folder, request):
    reader = reader_of(page, request)

    reader.follow(blocks_of(page))

    if page.stem == "python":
        check_the_prediction(reader.names)


@pytest.mark.parametrize("page", [*filter(changed, RELEASED)], ids=lambda page: page.name)
def test_the_blocks_of_release_0_2_run_unchanged(page, folder, request):
    reader = reader_of(page, request)
    taken_for_granted = {"romnet": romnet, "np": np, "fields": np.load("fields.npy")}
    reader.names |= taken_for_granted | {"model": romnet.load("part.romnet")}

    reader.follow(changed(page))

    if "prediction" in reader.names:
        check_the_prediction(reader.names)


def check_the_prediction(names):
    np.testing.assert_allclose(
        names["prediction"].damage[:4].max(axis=1), names["truth"].damage.max(axis=1), rtol=0.05
    )
    np.testing.assert_allclose(names["brittle"].damage, names["prediction"].damage / 2, rtol=1e-3)
    assert Path("prediction.npz").exists()


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("", "romnet inspect part.inp"),
        ("sh", "romnet inspect missing.inp"),
        ("sh", "ccx job"),
        ("sh", "pip install 'romnet[dask]'"),
        ("sh", "./run dmeo"),
        ("sh", "python benchmarks/hard_meshes.py --cells 3"),
        ("console", "$ romnet inspect part.inp\nnodes: 1"),
        ("toml", "[training]\ntolerence = 0.02"),
        ("python", "from romnet.formats.deck import write"),
    ],
)
def test_a_wrong_block_fails(language, text, folder):
    failures = AssertionError, ImportError, SystemExit, romnet.InputError
    with pytest.raises(failures, match=r"page\.md:7"):
        Reader().follow([Block("page.md", 7, language, text + "\n")])
