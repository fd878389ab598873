"""How other programs order an element's nodes. `nodes[:, order]` gives romnet's order."""

import numpy as np

from romnet.arrays import Ints
from romnet.fem.shapes import Shape

# Corners are in the same order everywhere. Only the mid-side nodes of these kinds differ.
GMSH_ORDERS = {
    "tet10": np.r_[:8, 9, 8],
    "hex20": np.r_[:8, 8, 11, 13, 9, 16, 18, 19, 17, 10, 12, 14, 15],
    "wedge15": np.r_[:6, 6, 9, 7, 12, 14, 13, 8, 10, 11],
}
# Nastran and CalculiX's .frd files list the upright edges before those of the top face.
NASTRAN_ORDERS = {"hex20": np.r_[:12, 16:20, 12:16], "wedge15": np.r_[:9, 12:15, 9:12]}


def mirror_order(shape: Shape) -> Ints:
    """The order of nodes that swaps the first two reference axes; it is its own inverse."""
    swapped = shape.reference[:, [1, 0, 2]]
    return (swapped[:, None] == shape.reference).all(axis=2).argmax(axis=1)
