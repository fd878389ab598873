"""Time the reading of a deck of a million nodes: python benchmarks/deck_reading.py"""

import tempfile
import time
from pathlib import Path

import numpy as np

from romnet.formats.deck import read_deck, read_deck_mesh

SIDE = 100
REST = """*MATERIAL, NAME=Steel
*ELASTIC
200000., 0.3
*SOLID SECTION, ELSET=EALL, MATERIAL=Steel
*INITIAL CONDITIONS, TYPE=TEMPERATURE
NALL, 20.
*NSET, NSET=Base, GENERATE
1, 10000
*STEP
*STATIC
*BOUNDARY
Base, 1, 3
*TEMPERATURE"""


def write(path: Path) -> None:
    ids = np.arange(1, SIDE**3 + 1)
    xyz = np.indices((SIDE,) * 3).reshape(3, -1).T[:, ::-1] / 7
    square = np.array([0, 1, SIDE + 1, SIDE])
    first = ids.reshape((SIDE,) * 3)[:-1, :-1, :-1].reshape(-1, 1)
    elements = np.c_[ids[: len(first)], first + square, first + square + SIDE**2]
    with path.open("w") as deck:
        for header, table, form in (
            ("*NODE, NSET=NALL", np.c_[ids, xyz], "%d, %.12e, %.12e, %.12e"),
            ("*ELEMENT, TYPE=C3D8, ELSET=EALL", elements, ", ".join(["%d"] * 9)),
            (REST, np.c_[ids, 500 + xyz[:, 0]], "%d, %.6f"),
        ):
            np.savetxt(deck, table, form, header=header, comments="")
        deck.write("*END STEP\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder, "cube.inp"))
        for read in (read_deck_mesh, read_deck):
            wall, cpu = time.perf_counter(), time.process_time()
            read(path)
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            print(f"{read.__name__}: {wall:.1f} s, {cpu:.1f} s of processor time")
