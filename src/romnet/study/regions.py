"""Which of a study's materials each element has."""

import numpy as np

from romnet.arrays import Ints
from romnet.fem.mesh import Mesh
from romnet.study import schema, sets
from romnet.study.keys import Key, listing


def assign_regions(mesh: Mesh, key: Key, materials: dict[str, schema.Material]) -> Ints:
    """The material of each element."""
    if not materials:
        raise key.error("is missing. Add a table such as [materials.steel].")
    owner = np.full(len(mesh.element_ids), -1)
    for index, (name, keys) in enumerate(materials.items()):
        place = key / name / "region"
        if keys.region is None and len(materials) > 1:
            raise place.error("is missing. With several materials, each needs it.")
        region = sets.elements(mesh, place, keys.region)
        if len(taken := region[owner[region] >= 0]):
            raise place.error(
                f"overlaps the region of {list(materials)[owner[taken[0]]]!r} in "
                f"{_elements(mesh, taken)}. Give each element one material.",
                keys.region,
            )
        owner[region] = index
    if len(bare := np.flatnonzero(owner < 0)):
        raise key.error(f"gives no material to {_elements(mesh, bare)}. Add them to a region.")
    return owner


def _elements(mesh: Mesh, indices: Ints) -> str:
    """These elements for a message, with the sets in which they have the largest share."""
    filled = {name: rows for name, rows in mesh.element_sets.items() if len(rows)}
    shares = {name: np.isin(rows, indices).mean() for name, rows in filled.items()}
    names = [repr(name) for name, share in shares.items() if share == max(shares.values()) > 0]
    inside = f" of the set {listing(names, 5)}" if names else ""
    return f"{len(indices)} elements{inside}, such as element {mesh.element_ids[indices[0]]}"
