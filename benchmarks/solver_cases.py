"""The inputs of full_solver.py. Each function fills a folder and says what is to be run there."""

import gzip
import shutil
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

import numpy as np

import romnet
from romnet.fem.conditions import Pressure, Rotation, Support
from romnet.fem.curve import RAMP, Curve
from romnet.fem.mesh import Block, Mesh
from romnet.fem.shapes import SHAPES
from romnet.formats.deck.export.deck_writer import write_deck
from romnet.formats.results import write_vtu
from romnet.inputs.heating import Heating
from romnet.materials.material import Expansion, Material
from romnet.materials.von_mises import HardeningTable, VonMises
from romnet.solid.problem import Problem


@dataclass(frozen=True)
class Case:
    study: Path
    temperatures: Path | None = None
    reference: Path | None = None  # CalculiX's stored answer
    peers: dict[str, list[str]] = field(default_factory=dict)  # their commands


def plate(folder: Path, inputs: Path, size: str) -> Case:
    peers, stem = inputs / "peers", inputs / f"reference-{size}"
    for packed, name in (
        (f"calculix-{size}.inp.gz", "job.inp"),
        (f"aster-{size}.mail.gz", "plate.mail"),
    ):
        (folder / name).write_bytes(gzip.decompress((peers / packed).read_bytes()))
    for path in peers / "aster.comm", peers / "aster.export", inputs / "steel.csv":
        shutil.copyfile(path, folder / path.name)
    shutil.copyfile(stem.with_suffix(".npy"), folder / "temperature.npy")
    return Case(
        *(stem.with_suffix(suffix) for suffix in (".toml", ".npy", ".npz")),
        peers={"CalculiX": ["ccx", "job"], "code_aster": ["run_aster", "aster.export"]},
    )


def tiled_plate(folder: Path, inputs: Path, size: str, across: int, layers: int) -> Case:
    """Mirror images of the plate and of its field, side by side along x and along z."""
    study = inputs / f"reference-{size}.toml"
    mesh = romnet.Study.load(study).problem.mesh
    low, span = mesh.xyz.min(axis=0), np.ptp(mesh.xyz, axis=0)
    tiles = np.array(list(product(range(across), [0], range(layers))))
    unit = (mesh.xyz - low) / span
    copies = np.where(tiles[:, None] % 2, 1 - unit, unit) + tiles[:, None]
    _, first, rows = np.unique(
        copies.reshape(-1, 3).round(7), axis=0, return_index=True, return_inverse=True
    )
    xyz, rows = low + span * copies.reshape(-1, 3)[first], rows.reshape(len(tiles), -1)
    nodes = rows[:, mesh.blocks[0].nodes]
    mirrored = tiles.sum(axis=1) % 2 == 1
    nodes[mirrored] = nodes[mirrored][..., [0, 2, 1, 3, 6, 5, 4, 7, 9, 8]]
    block = Block("tet10", np.arange(nodes.size // 10) + 1, nodes.reshape(-1, 10))
    write_vtu(folder / "large.vtu", Mesh(np.arange(len(xyz)) + 1, xyz, (block,)), {}, {})
    np.save(folder / "large.npy", np.load(study.with_suffix(".npy")).ravel()[first % len(unit)])

    text = study.read_text(encoding="utf-8").replace(f"plate-{size}.msh", "large.vtu")
    text = text.replace('region = "plate"', "")
    sets = mesh.node_sets | {name: mesh.nodes_of_faces(f) for name, f in mesh.surfaces.items()}
    for name, count in {"pulled": None, "y0": None, "x0": layers, "origin": 1}.items():
        places = xyz[rows[:count, sets[name]].ravel()]
        corners = [places.min(axis=0).tolist(), places.max(axis=0).tolist()]
        text = text.replace(f'"{name}"', f"{{ box = {corners} }}")
    (folder / "large.toml").write_text(text, encoding="utf-8")
    shutil.copyfile(inputs / "steel.csv", folder / "steel.csv")
    return Case(folder / "large.toml", folder / "large.npy")


def spinning_disk(folder: Path, cells: tuple[int, int, int]) -> Case:
    """An eighth of a tapered disk with a pressurised bore and a hot rim, in mm, N and tonnes."""
    corners = np.array(list(product(*map(range, cells))))[:, None]
    lattice = (2 * corners + 1 + SHAPES["hex20"].reference).reshape(-1, 3)
    lattice, nodes = np.unique(lattice, axis=0, return_inverse=True)
    out, turn, up = (lattice / 2 / cells).T
    around = (40 + 160 * out) * np.exp(0.5j * np.pi * turn)
    xyz = np.c_[around.real, around.imag, up * (30 - 60 * out + 45 * out**2)].round(9)
    block = Block("hex20", np.arange(len(corners)) + 1, nodes.reshape(-1, 20), "reduced")
    mesh = Mesh(np.arange(len(xyz)) + 1, xyz, (block,))
    bore = mesh.skin[(out[mesh.face_keys(mesh.skin)] == 0).all(axis=1)]
    range_, axes = np.array([0.0, 800]), np.eye(3)
    law = VonMises(
        young_modulus=Curve.through(range_, [205e3, 150e3]),
        poisson_ratio=Curve.constant(0.3),
        yield_stress=Curve.through(range_, [650, 400]),
        hardening_table=HardeningTable(
            range_, np.array([0, 0.01, 0.05, 0.5]), np.outer([1, 0.6], [0, 120, 280, 900])
        ),
    )
    expansion = Expansion("secant", Curve.through(range_, [1.25e-5, 1.55e-5]), 20.0)
    alloy = Material(name="alloy", law=law, expansion=expansion, density=Curve.constant(8.2e-9))
    hot = 300 + out**2 * (320 + 60 * np.cos(2 * np.pi * turn))
    problem = Problem(
        mesh=mesh,
        materials=(alloy,),
        element_material=np.zeros(len(corners), int),
        supports=tuple(
            Support("symmetry", np.flatnonzero(side), np.tile(axis, (side.sum(), 1)))
            for side, axis in zip((turn == 1, turn == 0, up == 0), axes, strict=True)
        ),
        loads=(
            Pressure("bore", bore, np.full(len(bore), 200.0), RAMP),
            Rotation("spin", np.arange(len(corners)), np.zeros(3), axes[2], 2100.0**2, RAMP),
        ),
        heating=Heating(np.full(len(xyz), 20.0), hot, (RAMP,)),
        times=np.linspace(0.1, 1, 10),
    )
    write_deck(folder / "job.inp", problem)
    return Case(folder / "job.inp", peers={"CalculiX": ["ccx", "job"]})
