"""What `romnet inspect` says of a mesh, a deck or a study."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from romnet.fem.mesh import Mesh
from romnet.formats.deck import unsupported_keywords
from romnet.formats.mesh_checks import DistortionError
from romnet.formats.meshes import read_attachments, read_mesh
from romnet.materials.material import Material
from romnet.study.study import Study

_MOST_ELEMENTS = 100  # distorted elements to list; there may be millions


def describe(path: str | Path) -> dict[str, Any]:
    """Plain data, ready for JSON. A mesh or deck that cannot be solved is still described."""
    path = Path(path)
    if path.suffix.lower() == ".toml":
        return {"kind": "study", **describe_study(Study.load(path))}
    try:
        mesh, distorted = read_mesh(path), {}
    except DistortionError as error:
        first = error.elements[:_MOST_ELEMENTS].tolist()
        mesh = error.mesh
        distorted = {"distorted_elements": {"count": len(error.elements), "first": first}}
    facts = describe_mesh(mesh) | distorted | _describe_attachments(path, mesh)
    if path.suffix.lower() == ".inp":
        return {"kind": "deck", **facts, "unsupported_keywords": unsupported_keywords(path)}
    return {"kind": "mesh", **facts}


def _describe_attachments(path: Path, mesh: Mesh) -> dict[str, list[str]]:
    found = read_attachments(path, mesh)
    lists = {
        "joints": [joint.name for joint in found.joints if joint.equations],
        "unsupported_joints": [joint.name for joint in found.joints if not joint.equations],
        "supports": list(found.supports),
        "loads": found.loads,
        "masses": found.masses,
    }
    return {name: items for name, items in lists.items() if items}


def describe_mesh(mesh: Mesh) -> dict[str, Any]:
    kinds: Counter[str] = Counter()
    for block in mesh.blocks:
        kinds[block.kind] += len(block.ids)
    xyz = mesh.xyz[mesh.used_nodes]
    return {
        "nodes": len(mesh.xyz),
        "elements": len(mesh.element_ids),
        "element_kinds": dict(kinds),
        "volume": float(mesh.element_volumes().sum()),
        "bounds": [xyz.min(axis=0).tolist(), xyz.max(axis=0).tolist()],
        "node_sets": {name: len(rows) for name, rows in mesh.node_sets.items()},
        "element_sets": {name: len(rows) for name, rows in mesh.element_sets.items()},
        "surfaces": {name: len(rows) for name, rows in mesh.surfaces.items()},
    }


def describe_study(study: Study) -> dict[str, Any]:
    problem, random = study.problem, study.random
    used = problem.mesh.used_nodes
    counts = np.bincount(problem.element_material, minlength=len(problem.materials))
    return {
        "name": study.name,
        **describe_mesh(problem.mesh),
        "materials": {
            material.name: {"elements": int(count), **_describe_material(material)}
            for material, count in zip(problem.materials, counts, strict=True)
        },
        "supports": [support.name for support in problem.supports],
        "loads": [load.name for load in problem.loads],
        "equations": [equations.name for equations in problem.equations],
        "steps": len(problem.times),
        **({"steps_to_be_refined": True} if problem.awaits_refinement else {}),
        "end_time": float(problem.times[-1]),
        "temperature": {
            "unit": study.unit,
            "initial": _span(problem.heating.initial[used]),
            "mean": _span(problem.heating.mean[..., used]),
            "frames": len(problem.heating.amplitudes),
        },
        "random": random
        and {
            "std": _span(np.broadcast_to(random.std, len(problem.mesh.xyz))[used]),
            "correlation_length": random.correlation_length,
            "modes": random.modes or "automatic",
        },
        "training": study.training.model_dump(mode="json"),
    }


def _describe_material(material: Material) -> dict[str, Any]:
    expands = ["expansion"] if material.expansion else []
    limits = material.coldest, material.hottest
    return {
        "laws": ["elasticity", *expands, *material.law.features],
        "failure_strain": material.failure_strain,
        "temperatures": [float(limit) if np.isfinite(limit) else None for limit in limits],
    }


def _span(values: Any) -> list[float]:
    return [float(values.min()), float(values.max())]
