"""Processor time to read a block of a million nodes, and to write 100 fields of 55,000 nodes.

python benchmarks/mesh_files.py
"""

import tempfile
import time
from pathlib import Path

import numpy as np

from romnet.fem.mesh import Block, Mesh
from romnet.formats.meshes import read_mesh
from romnet.formats.results import write_results, write_vtu
from romnet.quantities.results import Results


def block(n):
    grid = np.arange(n**3).reshape(n, n, n)
    base = np.array([0, n * n, n * n + n, n])
    cells = grid[:-1, :-1, :-1].reshape(-1, 1) + np.r_[base, base + 1]
    solids = Block("hex8", np.arange(len(cells)) + 1, cells)
    return Mesh(grid.ravel() + 1, np.argwhere(grid >= 0) * 0.0123, (solids,))


def texts(mesh):
    def lines(form, table):
        return (form * len(table)) % tuple(table.ravel().tolist())

    nodes, cells = np.c_[mesh.node_ids, mesh.xyz], np.c_[mesh.element_ids, mesh.blocks[0].nodes + 1]
    gmsh = f"$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n{len(nodes)}\n"
    gmsh += lines("%d %.16g %.16g %.16g\n", nodes) + f"$EndNodes\n$Elements\n{len(cells)}\n"
    yield "text.msh", gmsh + lines("%d 5 2 1 1" + " %d" * 8 + "\n", cells) + "$EndElements\n"
    grids = lines("GRID    %8d        %8.4f%8.4f%8.4f\n", nodes)
    yield (
        "small.bdf",
        grids + lines("CHEXA   %8d       1" + "%8d" * 6 + "\n+       %8d%8d\n", cells),
    )
    grids = lines("GRID,%d,,%.4f,%.4f,%.4f\n", nodes)
    yield "free.bdf", grids + lines("CHEXA,%d,1" + ",%d" * 6 + "\n,%d,%d\n", cells)


def timed(action, path, *arguments):
    start = time.process_time()
    action(path, *arguments)
    print(f"{action.__name__} {path.name}: {time.process_time() - start:.1f} s")
    path.unlink()


def main(folder):
    mesh = block(100)
    for name, text in texts(mesh):
        (folder / name).write_text(text)
        timed(read_mesh, folder / name)
    write_vtu(folder / "binary.vtu", mesh, {}, {})
    timed(read_mesh, folder / "binary.vtu")

    mesh = block(38)  # 54,872 nodes
    solids = mesh.blocks[0]
    xyz = (solids.shape.values(solids.shape.rule[0]) @ mesh.xyz[solids.nodes]).reshape(-1, 3)
    values = np.random.default_rng(0).random((10, len(xyz)))
    chunk = Results(
        node_ids=mesh.node_ids,
        point_element=np.repeat(solids.ids, 8),
        point_xyz=xyz,
        point_weight=np.repeat(mesh.element_volumes() / 8, 8),
        displacement=np.ones((10, *mesh.xyz.shape)),
        plastic_strain=values,
        von_mises=values,
        damage=values,
    )
    for suffix in ("npz", "csv", "vtu", "xdmf"):
        timed(write_results, folder / f"out.{suffix}", mesh, [chunk] * 10, 100, ["field"] * 100)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
