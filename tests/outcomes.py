"""Results with known values on any mesh, for tests of what writes or draws them."""

import numpy as np

from romnet.fem.mesh import determinants
from romnet.quantities.results import Results


def made_up(mesh, fields, raised=False, steps=0, predicted=False):
    """Field f has displacement (f + 1) xyz and plastic strain (f + 1) (1 + x)."""
    element, xyz, weight = [], [], []
    for block in mesh.blocks:
        points, weights = (block.shape.elevated if raised else block.shape).rule
        element.append(np.repeat(block.ids, len(weights)))
        xyz.append((block.shape.values(points) @ mesh.xyz[block.nodes]).reshape(-1, 3))
        weight.append((determinants(mesh.jacobians(block, points)) * weights).ravel())
    xyz, scale = np.vstack(xyz), np.array(fields) + 1.0
    strain, displacement = np.outer(scale, 1 + xyz[:, 0]), scale[:, None, None] * mesh.xyz
    more = {}
    if predicted:
        more |= {
            "cluster": np.array(fields) % 2,
            "membership": np.outer(scale, [0.25, 0.75]),
            "estimated_error": scale / 100,
            "fell_back": scale == 2,
        }
    if steps:
        times = np.arange(1, steps + 1) / steps
        more |= {
            "step_times": 10 * times,
            "step_displacement": displacement[:, None] * times[:, None, None],
            "step_plastic_strain": strain[:, None] * times[:, None],
            "step_stress": np.ones((len(scale), steps, len(xyz), 1)) * [11, 22, 33, 12, 13, 23],
        }
    return Results(
        node_ids=mesh.node_ids,
        point_element=np.concatenate(element),
        point_xyz=xyz,
        point_weight=np.concatenate(weight),
        displacement=displacement,
        plastic_strain=strain,
        von_mises=(100 / strain).astype(np.float32),
        damage=strain / 4,
        **more,
    )
