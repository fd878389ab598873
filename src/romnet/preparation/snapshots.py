"""Full solves from CalculiX: run on exported decks, or read from .frd files."""

import glob
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from romnet.arrays import Floats, Ints, PathLike
from romnet.errors import InputError
from romnet.fem.constraints import Constraints
from romnet.fem.mesh import Block
from romnet.formats.deck.calculix import run_calculix
from romnet.formats.deck.export.deck_writer import quadratic_problem
from romnet.formats.fields.source import natural
from romnet.formats.frd import Frd, read_frd
from romnet.inputs.temperature_field import TEMPERATURE
from romnet.method.progress import Progress
from romnet.method.protocol import Solution
from romnet.method.training.run import Store, digest, stacked
from romnet.solid.full.solver import completed
from romnet.solid.structure import Structure
from romnet.solid.thermoplasticity import Thermoplasticity
from romnet.study import Study

_DIGITS = 2e-5  # of the largest value: a few roundings to the six digits of an .frd file
_SHARE = 0.5  # of the tolerance, by which the two solvers may differ


class Calculix(Thermoplasticity):
    """Its full solves are by ccx."""

    def solve(self, value: Floats, guess: Floats | None = None) -> Solution:
        problem, (field,) = self.problem, self.structure.fields(value[None])
        if self.structure.problem is not problem:  # the hidden nodes' displacements are needed too
            problem, (field,) = quadratic_problem(self.structure, field[None])
        trajectory = _admissible(self.structure, run_calculix(problem, field))
        return _recovered(self, value, trajectory)[0]


def _admissible(structure: Structure, displacements: Floats) -> Floats:
    """(steps, nodes, 3) made to meet the supports and equations exactly: (steps, unknowns)."""
    constraints, mesh = Constraints.build(structure.problem), structure.problem.mesh
    given, solid = displacements.reshape(len(displacements), -1).T, np.zeros(mesh.xyz.shape, bool)
    solid[mesh.used_nodes] = True
    found, rows = constraints.expansion @ given + constraints.imposed[:, 1:], solid.ravel()
    # Nodes outside the solids that steer others are not in the file: those others place them.
    if len(steering := np.flatnonzero(~rows & (abs(constraints.expansion).sum(axis=0) > 0))):
        shapes = constraints.expansion[:, steering].toarray()
        found += shapes @ np.linalg.lstsq(shapes[rows], (given - found)[rows])[0]
    return np.ascontiguousarray(found.T, np.float32)


def _recovered(
    physics: Thermoplasticity, field: Floats, trajectory: Floats
) -> tuple[Solution, float]:
    """The solution that has this trajectory, and how far it is from equilibrium."""
    trajectory = completed(physics.structure, field, trajectory)
    outputs, indicator = physics.recover(field[None], lambda steps: trajectory[steps].T[..., None])
    return Solution(trajectory, {k: v[0].copy() for k, v in outputs.items()}), float(indicator[0])


def _as_in_calculix(block: Block) -> bool:
    return block.kind == "tet10" or (block.kind == "hex20" and block.integration != "default")


def check_agreement(
    physics: Thermoplasticity, field: Floats, solution: Solution, tolerance: float, name: str
) -> None:
    """Reduced models solve romnet's equations, so snapshots must be solutions of those too."""
    own = Thermoplasticity.solve(physics, field, solution.trajectory)
    error = physics.errors(stacked([solution.outputs]), stacked([own.outputs]))["error"][0]
    if not error <= _SHARE * tolerance:
        remedy = "Check that the materials, loads and time steps are the same, and NLGEOM is off."
        if not all(map(_as_in_calculix, physics.structure.problem.mesh.blocks)):
            remedy += (
                " Some of these elements differ in CalculiX. The two agree on tetrahedra, and on "
                '20-node hexahedra with integration = "full" or "reduced".'
            )
        raise InputError(
            f"{name} is not in equilibrium in this study: its result is {error:.1%} off romnet's "
            f"for the same field, and the tolerance allows {_SHARE * tolerance:.1%}. {remedy}"
        )


@dataclass(frozen=True, eq=False)
class Snapshots:
    """A `Store` that answers for some fields with their files' solutions, kept under own names."""

    store: Store
    fields: Floats
    files: list[str]
    aliases: dict[str, str]

    def __contains__(self, name: str) -> bool:
        return self.aliases.get(name, name) in self.store

    def __getitem__(self, name: str) -> Any:
        return self.store[self.aliases.get(name, name)]

    def __setitem__(self, name: str, value: Any) -> None:
        self.store[name] = value


def read_snapshots(
    physics: Thermoplasticity,
    source: PathLike | Sequence[PathLike],
    store: Store,
    tolerance: float,
    progress: Progress,
) -> Snapshots:
    """Check and store each file. The one furthest from equilibrium is solved again, to compare."""
    paths, reader = _files(source), _Reader(physics.structure)
    fields, files, names, indicators, aliases = [], [], [], [], dict[str, str]()
    with progress("Snapshots", len(paths)) as advance:
        for path in paths:
            frd = read_frd(path, ("DISP", "NDTEMP"))
            try:
                reader.check_nodes(frd)
                (field,) = physics.inputs.join({TEMPERATURE: reader.field(frd)[None]})
                trajectory = reader.trajectory(frd)
            except InputError as error:
                raise InputError(f"{path}: {error}") from None
            physics.check(field, str(path))
            solution, indicator = _recovered(physics, field, trajectory)
            name, key = f"snapshot-{digest(field, trajectory)}", f"solve-{digest(field)}"
            if key not in aliases:  # a copy of a file adds nothing
                if name not in store:
                    store[name] = solution
                aliases[key] = name
                fields.append(field)
                files.append(str(path))
                names.append(name)
                indicators.append(indicator)
            advance()
    worst = int(np.argmax(indicators))
    check_agreement(physics, fields[worst], store[names[worst]], tolerance, files[worst])
    return Snapshots(store, np.array(fields), files, aliases)


def on_snapshot_times(study: Study, source: PathLike | Sequence[PathLike]) -> Study:
    """Steps that the study leaves open become those of the first file."""
    problem = study.problem
    if problem.open_steps is None:
        return study
    times = np.unique([block.time for block in read_frd(_files(source)[0], ("DISP",)).blocks])
    corners = problem.times[np.r_[Structure(problem).load_turns[1:], True]]
    kept = np.r_[corners, problem.times[~problem.open_steps]]
    apart = abs(times[:, None] - kept).min(axis=1) > _DIGITS * times + 1e-9
    times = times[apart & (times > 0) & (times < problem.times[-1])]
    opened = problem.open_steps[np.searchsorted(problem.times, times)]
    problem = problem.on_steps(np.union1d(kept, times[opened]))
    return replace(study, problem=problem.with_steps_fixed())


def _files(source: PathLike | Sequence[PathLike]) -> list[Path]:
    found: list[Path] = []
    for text in [source] if isinstance(source, str | Path) else source:
        path = Path(text).expanduser()
        if path.is_dir():
            paths = [file for file in path.iterdir() if file.suffix.lower() == ".frd"]
        else:
            paths = [path] if path.is_file() else [*map(Path, glob.glob(str(path), recursive=True))]  # noqa: PTH207
        if not paths:
            raise InputError(f"{text}: no .frd file is there. Give a file, a folder or a glob.")
        found += sorted(paths, key=lambda file: natural(str(file)))
    if not found:
        raise InputError("The list of snapshots is empty. Give .frd files, a folder or a glob.")
    return found


@dataclass(frozen=True, eq=False)
class _Reader:
    """Takes a study's nodes and times out of result files."""

    structure: Structure

    @cached_property
    def _used(self) -> Ints:
        return self.structure.problem.mesh.used_nodes

    @cached_property
    def _ids(self) -> Ints:
        """Of the used nodes. Hidden ones are numbered as in an exported deck."""
        ids = self.structure.given.mesh.node_ids
        hidden = len(self.structure.problem.mesh.xyz) - len(ids)
        return np.r_[ids, ids.max() + 1 + np.arange(hidden)][self._used]

    def _at_nodes(self, ids: Ints, values: Floats, what: str) -> Floats:
        if (absent := ~np.isin(self._ids, ids)).any():
            remedy = "Write results for all the nodes of the study's mesh."
            if self._ids[absent][0] > self.structure.given.mesh.node_ids.max():
                remedy = "The study's linear elements are solved as quadratic ones: run those."
            raise InputError(
                f"{what} lacks {absent.sum()} of the study's nodes, such as node "
                f"{self._ids[absent][0]}. {remedy}"
            )
        order = np.argsort(ids)
        found = values[order[np.searchsorted(ids, self._ids, sorter=order)]]
        if not np.isfinite(found).all():
            raise InputError(f"{what} holds NaN or infinite values. Check that the run converged.")
        return found

    def check_nodes(self, frd: Frd) -> None:
        xyz = self.structure.problem.mesh.xyz[self._used]
        off = abs(self._at_nodes(frd.node_ids, frd.xyz, "the mesh") - xyz).max(axis=1)
        if off.max() > _DIGITS * abs(xyz).max():
            raise InputError(
                f"node {self._ids[off.argmax()]} is {off.max():.3g} away from its place in the "
                "study. Give results on the study's mesh, in its units."
            )

    def _history(self, frd: Frd, name: str, request: str) -> Floats:
        """(steps, used nodes, components)"""
        blocks, found = [block for block in frd.blocks if block.name == name], []
        if not blocks:
            raise InputError(f"there is no {name} block. Ask for {request} under *NODE FILE.")
        times = np.array([block.time for block in blocks])
        for time in self.structure.problem.times:
            block = blocks[abs(times - time).argmin()]
            if abs(block.time - time) > _DIGITS * time + 1e-9:
                raise InputError(
                    f"there is no {name} at the study's time {time:g}; the nearest is at "
                    f"{block.time:g}. Write each of the study's times, with *TIME POINTS."
                )
            found.append(self._at_nodes(block.node_ids, block.values, f"{name} at time {time:g}"))
        return np.array(found)

    def field(self, frd: Frd) -> Floats:
        """The field whose heating, as the study describes it, gives the file's temperatures."""
        structure, mean = self.structure, self.structure.given.heating.mean
        temperatures, own = self._history(frd, "NDTEMP", "NT")[..., 0], mean.size // mean.shape[-1]
        nodes = self._used[self._used < mean.shape[-1]]  # hidden ones follow these
        temperatures = temperatures[:, : len(nodes)]
        amplitudes, frames = (
            structure.temperature.amplitudes[1:],
            structure.temperature.frames(mean),
        )
        change = temperatures - amplitudes @ frames[:, nodes]
        frames[:own, nodes] += np.linalg.lstsq(amplitudes[:, :own], change)[0]
        ours = amplitudes @ frames[:, nodes]
        off = abs(ours - temperatures)
        if off.max() > _DIGITS * abs(temperatures).max():
            step, node = np.unravel_index(off.argmax(), off.shape)
            raise InputError(
                f"no field gives these temperatures: at time {structure.problem.times[step]:g}, "
                f"node {self._ids[node]} has "
                f"{temperatures[step, node]:g}, and the best one "
                f"{ours[step, node]:g}. Check the initial temperature, its unit and its "
                "course in time."
            )
        return frames[:own].reshape(mean.shape).astype(np.float32)

    def trajectory(self, frd: Frd) -> Floats:
        problem = self.structure.problem
        given = np.zeros((len(problem.times), *problem.mesh.xyz.shape))
        given[:, self._used] = self._history(frd, "DISP", "U")[..., :3]
        trajectory = _admissible(self.structure, given)
        off = abs(trajectory.reshape(given.shape) - given)[:, self._used].max(axis=2)
        if off.max() > 10 * _DIGITS * abs(given).max():
            step, node = np.unravel_index(off.argmax(), off.shape)
            raise InputError(
                f"at time {problem.times[step]:g}, node {self._ids[node]} is {off.max():.3g} off "
                "what the study's supports and ties impose. Give results with the same supports, "
                "in global axes."
            )
        return trajectory
