"""Write the inputs of docs/tutorial.md into the current folder: a deck and 20 thermal runs.

The blade and its alloy are made up. Units are mm, N, MPa, tonnes, seconds and degrees Celsius.
"""

from itertools import product
from pathlib import Path

import numpy as np

CELLS = np.array([13, 3, 8])  # along the chord, through the thickness, up the span
PASSAGES = [(1, 2), (4, 5), (7, 8)]  # the cells along the chord that each one takes out
CHORD, HUB, SPAN, TWIST = 36.0, 300.0, 60.0, np.radians(25)

CORNERS = np.array([(x, y, z) for z in (0, 2) for x, y in [(0, 0), (2, 0), (2, 2), (0, 2)]])
EDGES = [*zip(range(8), [1, 2, 3, 0, 5, 6, 7, 4], strict=True), *((i, i + 4) for i in range(4))]
BRICK = np.vstack([CORNERS, CORNERS[EDGES].sum(axis=1) // 2])

MATERIAL = """*MATERIAL, NAME=NICKEL
*DENSITY
8.2e-9
*ELASTIC
205000, 0.3, 20
175000, 0.3, 600
150000, 0.3, 900
115000, 0.3, 1300
*EXPANSION, ZERO=20
12.0e-6, 20
14.0e-6, 600
15.5e-6, 900
18.0e-6, 1300
*PLASTIC
""" + "\n".join(
    f"{stress * factor:g}, {strain}, {temperature}"
    for temperature, stress in [(20, 850), (700, 750), (850, 420), (1000, 220), (1300, 60)]
    for strain, factor in [(0, 1), (0.002, 1.1), (0.01, 1.25), (0.1, 1.6)]
)


def place(s, t, h):
    """From shares of the chord, the thickness and the span to x, y, z. The shaft is along x."""
    thickness = 0.8 + 17 * np.sqrt(s + 0.02) * (1 - s)
    section = CHORD * (s - 0.4) + 1j * (20 * s * (1 - s) - 3.6 + thickness * (t - 0.5))
    section *= (1 - 0.15 * h) * np.exp(1j * TWIST * h)
    return np.c_[section.real, section.imag, HUB + SPAN * h]


def metal_temperature(s, t, h, gas=1600.0, streak=0.5, coolant=560.0, flows=(1.0, 1.0, 1.0)):
    """A stand-in for a thermal solver: hot gas with a streak at some height, and cooling air."""
    outside = gas - 450 * (1 - np.exp(-(((h - streak) / 0.4) ** 2))) - 40 * t
    cooling = 0.7 + sum(
        flow**0.8 * np.exp(-(((s - (np.mean(cells) + 0.5) / CELLS[0]) / 0.13) ** 2))
        for flow, cells in zip(flows, PASSAGES, strict=True)
    ) * (1.3 - 1.2 * (t - 0.5) ** 2)
    inside = coolant + 60 * h
    return inside + (outside - inside) / (1 + cooling)


def rows(numbers, values, style):
    return "\n".join(
        f"{number}, " + ", ".join(format(value, style) for value in np.atleast_1d(row))
        for number, row in zip(numbers, values, strict=True)
    )


hollow = [(i, 1) for passage in PASSAGES for i in passage]
cells = np.array([cell for cell in product(*map(range, CELLS)) if cell[:2] not in hollow])
grid, bricks = np.unique((2 * cells[:, None] + BRICK).reshape(-1, 3), axis=0, return_inverse=True)
bricks, shares = bricks.reshape(-1, 20) + 1, (grid / (2 * CELLS)).T
nodes, elements = np.arange(len(grid)) + 1, np.arange(len(cells)) + 1
root = nodes[grid[:, 2] == 0]
connections = "\n".join(
    f"{rows([number], [brick[:15]], 'd')},\n{rows([brick[15]], [brick[16:]], 'd')}"
    for number, brick in zip(elements, bricks, strict=True)
)
newline = "\n"

Path("blade.inp").write_text(f"""*HEADING
Cooled turbine blade at take-off
*NODE, NSET=NALL
{rows(nodes, place(*shares), ".5f")}
*ELEMENT, TYPE=C3D20R, ELSET=BLADE
{connections}
*NSET, NSET=ROOT
{newline.join(map(str, root))}
*SURFACE, NAME=PRESSURE_SIDE
{newline.join(f"{number}, S3" for number in elements[cells[:, 1] == 0])}
{MATERIAL}
*SOLID SECTION, ELSET=BLADE, MATERIAL=NICKEL
*INITIAL CONDITIONS, TYPE=TEMPERATURE
NALL, 20
** The root stays plane and is free to expand.
*BOUNDARY
ROOT, 3, 3
{root[0]}, 1, 2
{root[-1]}, 2, 2
*STEP
*STATIC
0.1, 1, 1e-5, 0.1
*DLOAD
BLADE, CENTRIF, {(14000 * np.pi / 30) ** 2:.0f}, 0, 0, 0, 1, 0, 0
*DSLOAD
PRESSURE_SIDE, P, 0.1
*TEMPERATURE
{rows(nodes, metal_temperature(*shares), ".1f")}
*END STEP
""")

rng = np.random.default_rng(0)
Path("thermal").mkdir(exist_ok=True)
for run in range(1, 21):
    gas, streak, coolant = rng.normal([1600, 0.5, 560], [25, 0.05, 15])
    field = metal_temperature(*shares, gas, streak, coolant, rng.normal(1, 0.1, 3))
    Path(f"thermal/run{run:02}.csv").write_text(
        f"Node, Temperature [C]\n{rows(nodes, field, '.1f')}\n"
    )
print(f"Wrote blade.inp, with {len(nodes)} nodes, and thermal/run01.csv to run20.csv")
