"""Small problems for the full solver."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from boxes import box, faces_on, sector, together

import romnet
from romnet.fem.conditions import Pressure, Rotation, Scaled, Support, Traction
from romnet.fem.curve import RAMP, Curve
from romnet.fem.mesh import Block, Mesh
from romnet.fem.ties import cyclic
from romnet.inputs.heating import Heating
from romnet.materials.material import Expansion, Material
from romnet.materials.von_mises import VonMises
from romnet.solid.problem import Problem

X, Y, Z = np.eye(3)
const, through = Curve.constant, Curve.through
ELASTIC = VonMises(young_modulus=const(2e5), poisson_ratio=const(0.3))
EXPANSION = Expansion("secant", const(1e-5))


def solve(problem, fields=None, steps=False):
    study = romnet.Study("test", problem, None, romnet.Training(), "C")
    return romnet.solve(study, fields, steps=steps)


def steel(**given):
    given = {"expansion": EXPANSION} | given
    plain = {
        k: v for k, v in given.items() if k == "failure_strain" or not isinstance(v, int | float)
    }
    curves = {k: plain[k] if k in plain else const(v) for k, v in given.items()}
    return changed(Material(name="steel", law=ELASTIC), **curves)


def changed(material, **changes):
    """With other values, of its law or of its own."""
    of_law = {name: changes.pop(name) for name in list(changes) if name in vars(material.law)}
    return replace(material, law=replace(material.law, **of_law), **changes)


def problem(mesh, material, supports, loads=(), times=(1,), heat=0.0, **more):
    """From 0 degrees to `heat`, which is a number or a field."""
    zero = np.zeros(len(mesh.xyz))
    heating = Heating(zero + more.pop("initial", 0), zero + heat, (more.pop("heating", RAMP),))
    return Problem(
        mesh=mesh,
        materials=(material,),
        element_material=np.zeros(len(mesh.element_ids), int),
        supports=tuple(supports),
        loads=tuple(loads),
        heating=heating,
        times=np.array(times, float),
        **more,
    )


def ramp(steps, end=1):
    return np.linspace(0, end, steps + 1)[1:]


def on(mesh, **planes):
    close = [abs(mesh.xyz[:, "xyz".index(axis)] - at) < 1e-9 for axis, at in planes.items()]
    return np.flatnonzero(np.all(close, axis=0))


def held(nodes, direction, value=None, amplitude=RAMP, name="a support"):
    motions = () if value is None else (Scaled(value + np.zeros(len(nodes)), amplitude),)
    unit = direction / np.linalg.norm(direction, axis=-1, keepdims=True)
    return Support(name, nodes, np.broadcast_to(unit, (len(nodes), 3)), motions)


def clamped(nodes):
    return [held(nodes, axis) for axis in (X, Y, Z)]


def symmetric(mesh):
    return [held(on(mesh, x=0), X), held(on(mesh, y=0), Y), held(on(mesh, z=0), Z)]


def traction(mesh, nodes, vector, amplitude=RAMP):
    return Traction("a traction", faces_on(mesh, nodes), vector, amplitude)


def pressure(mesh, nodes, value):
    faces = faces_on(mesh, nodes)
    return Pressure("a pressure", faces, np.full(len(faces), value), RAMP)


def integrated(mesh, integration):
    return replace(mesh, blocks=tuple(replace(b, integration=integration) for b in mesh.blocks))


def welded(*meshes):
    mesh = together(*meshes)
    xyz, rows = np.unique(mesh.xyz.round(9), axis=0, return_inverse=True)
    blocks = tuple(Block(b.kind, b.ids, rows[b.nodes]) for b in mesh.blocks)
    return Mesh(np.arange(len(xyz)) + 1, xyz, blocks)


def cube(material, times, strain=None, stress=None, shear=None, **more):
    """A uniform state under histories of eps_xx or s_xx, and of s_xy. Node 7 is at (1, 1, 1)."""
    mesh = box("hex8", (1, 1, 1))
    supports = [held(on(mesh, x=0), X), held(on(mesh, x=0, y=0), Y), held(on(mesh, z=0), Z)]
    loads = [traction(mesh, on(mesh, x=1), X, stress)] if stress else []
    if strain:
        supports.append(held(on(mesh, x=1), X, 1.0, strain))
    for side, sign in ((0, -1), (1, 1)) if shear else ():
        loads.append(traction(mesh, on(mesh, x=side), sign * Y, shear))
        loads.append(traction(mesh, on(mesh, y=side), sign * X, shear))
    return problem(mesh, material, supports, loads, times, **more)


def sphere(kind, cells, load, steps=5, integration="default"):
    """A 24th of Hill's thick sphere, between four planes of symmetry."""
    r, a, b = box(kind, cells).xyz.T
    rays = np.c_[np.ones_like(r), np.tan(a * np.pi / 4), np.tan(b * np.pi / 4)]
    xyz = 100 * (1 + r[:, None]) * rays / np.linalg.norm(rays, axis=1, keepdims=True)
    mesh = integrated(box(kind, cells, warp=lambda _: xyz), integration)
    sides = (a == 0, Y), (b == 0, Z), (a == 1, X - Y), (b == 1, X - Z)
    supports = [held(np.flatnonzero(side), normal) for side, normal in sides]
    material = steel(young_modulus=210000, yield_stress=240)
    loads = [pressure(mesh, np.flatnonzero(r == 0), load)]
    return problem(mesh, material, supports, loads, ramp(steps))


def disk(kind, cells, sectors):
    """One or all of the six sectors of a ring that spins, twisted by six hot spots."""
    mesh, last, first = sector(kind, (cells[0], sectors * cells[1], cells[2]), 60 * sectors)
    cuts = (cyclic(mesh, "the cut", last, first, 0 * Z, Z),) if sectors == 1 else ()
    mesh = mesh if cuts else welded(mesh)
    place = mesh.xyz[:, 0] + 1j * mesh.xyz[:, 1]
    bore = np.flatnonzero(np.isclose(abs(place), 1))
    supports = [held(on(mesh, z=0), Z), held(bore, np.cross(Z, mesh.xyz[bore]))]
    spin = Rotation("rotation", np.arange(len(mesh.element_ids)), 0 * Z, Z, 100.0, RAMP)
    material = steel(density=1, yield_stress=200, linear_hardening=1e4)
    heat = 200 * np.sin(6 * np.angle(place) + 2 * abs(place))
    return problem(mesh, material, supports, [spin], ramp(3), heat, equations=cuts)


def error(values, reference):
    """Relative, in the Euclidean norm."""
    return np.linalg.norm(values - np.asarray(reference)) / np.linalg.norm(reference)


def time_error(case, found, fields=None, parts=8):
    """Of the last strains, stresses and displacements, against each of their steps split.

    A result that has fallen back is measured against a twentieth of its peak.
    """
    ends = np.r_[0, found.step_times]
    counts = np.maximum(parts, np.ceil(160 * np.diff(ends) / ends[-1])).astype(int)
    pieces = zip(pairwise(ends), counts, strict=True)
    times = np.concatenate([np.linspace(*span, count + 1)[1:] for span, count in pieces])
    finer = replace(case.on_steps(times), open_steps=None, second_order=True)
    exact, worst = solve(finer, fields, steps=True), 0
    for name in "step_plastic_strain", "step_stress", "step_displacement":
        ours, theirs = getattr(found, name), getattr(exact, name)
        scale = max(abs(theirs[:, -1]).max(), abs(theirs).max() / 20)
        worst = max(worst, abs(ours[:, -1] - theirs[:, -1]).max() / scale)
    return worst
