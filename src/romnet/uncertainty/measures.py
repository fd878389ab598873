"""Responses: the single numbers that Monte Carlo takes from each case's results.

A user's quantities file defines them, and the outputs call them quantities too.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.errors import InputError
from romnet.fem.mesh import Mesh
from romnet.quantities.quantity import QUANTITIES, quantity_named
from romnet.quantities.results import Results
from romnet.solid.structure import Structure
from romnet.study import sets
from romnet.study.keys import Key, listing, read_toml, validated
from romnet.study.schema import Keys, Where

Function = Callable[[Results], Floats]  # a number for each field of the results
ResponseSource = str | Path | Mapping[str, Any]

_MOST = 100
_NODAL = ("displacement", "ux", "uy", "uz")
# The other keys of summary.json and columns of samples.csv.
_TAKEN = (
    *("model", "fields", "seed", "confidence", "paired", "answered_by", "quantities", "worst"),
    *("field", "cluster", "estimated_error", "fell_back", "solved_in_full"),
)


class Definition(Keys):
    of: str = "damage"
    statistic: Literal["max", "mean", "volume_above"] = "max"
    zone: Where | None = None
    threshold: float | None = None
    limit: float | None = None
    function: Callable[..., Any] | None = None


@dataclass(frozen=True, eq=False)
class Measure:
    """A statistic of one result over some points or nodes."""

    of: str
    statistic: str
    rows: Ints | None  # None for all
    volumes: Floats
    threshold: float | None

    def __call__(self, results: Results) -> Floats:
        values = getattr(results, "displacement" if self.of in _NODAL else self.of)
        if self.rows is not None:
            values = values.take(self.rows, axis=1)
        if self.of == "displacement":
            values = np.sqrt(np.einsum("fni,fni->fn", values, values))
        elif self.of in _NODAL:
            values = values[:, :, "xyz".index(self.of[1])]
        if self.statistic == "max":
            return values.max(axis=1)
        if self.statistic == "mean":
            return np.array([self.volumes @ row for row in values]) / self.volumes.sum()
        return np.array([self.volumes @ (row > self.threshold) for row in values])


@dataclass(frozen=True, eq=False)
class Response:
    name: str
    function: Function
    limit: float | None

    def __call__(self, results: Results) -> Floats:
        count = len(results.displacement)
        try:
            values = np.asarray(self.function(results))
        except Exception as error:
            raise InputError(f"The quantity {self.name!r} raised {error!r}. Repair it.") from error
        if values.shape != (count,) or values.dtype.kind not in "biuf":
            found = f"{values.dtype} of shape {values.shape}"
        elif not np.isfinite(values).all():
            found = "NaN or infinity"
        else:
            return values.astype(float)
        raise InputError(
            f"The quantity {self.name!r} must return a finite number for each field, shape "
            f"({count},), and it returned {found}. Reduce along axis 1, as in "
            "results.damage.max(axis=1)."
        )


def define(
    source: ResponseSource | None, structure: Structure, mapped: str, by_law: bool = False
) -> list[Response]:
    """The peak of the result `mapped`, then those of the user. The damage may be `by_law`."""
    if source is None or isinstance(source, Mapping):
        root, given = Key(Path("quantities")), dict(source or {})
    elif isinstance(source, str | Path):
        root, given = Key(Path(source)), read_toml(Path(source))
        if not given:
            raise root.error("defines no quantity. Add a table such as [hole_damage].")
    else:
        raise InputError("`quantities` is a TOML file, or a dict from names to functions or keys.")
    if len(given) > _MOST:
        raise root.error(f"has {len(given)} quantities. Define {_MOST} at most.")
    materials = structure.given.materials
    defined = [name for name in QUANTITIES if quantity_named(name).is_defined(materials)]
    defined += ["damage"] * by_law
    peak = f"max_{mapped}"
    keys = _validated(root / peak, given.pop(peak, {}))
    (root / peak).only(keys, ["limit"], "the peak over the whole part, which is built in")
    limit = 1.0 if keys.limit is None and mapped == "damage" else keys.limit
    volumes = structure.geometry.point_weight
    found = [Response(peak, Measure(mapped, "max", None, volumes, None), limit)]
    for name, entry in given.items():
        key = root / str(name)
        if not isinstance(name, str) or name in ("", *_TAKEN) or name.endswith("_predicted"):
            raise key.error("has a name that the outputs use otherwise. Rename it.")
        keys = _validated(key, {"function": entry} if callable(entry) else entry)
        if keys.function:
            key.only(keys, ["function", "limit"], "a function")
        elif keys.of not in (*QUANTITIES, *_NODAL):
            known = listing(map(repr, [*QUANTITIES, *_NODAL]))
            raise (key / "of").error(f"is not valid. Choose from {known}.", keys.of)
        elif keys.of not in (*_NODAL, *defined):
            raise key.error(
                f"is of the {keys.of}, which the model does not define (the damage needs a failure "
                'strain). Write of = "plastic_strain", or give --failure-strain.'
            )
        found.append(Response(name, keys.function or _measure(key, keys, structure), keys.limit))
    return found


def results_needed(responses: list[Response]) -> set[str]:
    return {r.function.of for r in responses if isinstance(r.function, Measure)} - set(_NODAL)


def _validated(key: Key, entry: Any) -> Definition:
    if not isinstance(entry, dict):
        raise key.error('is no quantity. Put keys such as of = "damage" under a [name].', entry)
    return validated(key, Definition, entry)


def _measure(key: Key, keys: Definition, structure: Structure) -> Measure:
    if (keys.statistic == "volume_above") != (keys.threshold is not None):
        raise key.error('needs both statistic = "volume_above" and a threshold, or neither.')
    mesh, geometry = structure.given.mesh, structure.geometry
    elements = _elements(mesh, key / "zone", keys.zone)
    if keys.of not in _NODAL:
        rows: Ints = np.flatnonzero(np.isin(geometry.point_element, elements))
        volumes = geometry.point_weight[rows]
        return Measure(
            keys.of, keys.statistic, rows if keys.zone else None, volumes, keys.threshold
        )
    # Each element shares its volume equally among its nodes.
    whole, volumes = np.bincount(geometry.point_element, geometry.point_weight), 0 * mesh.xyz[:, 0]
    for block, where, members in mesh.split(elements):
        np.add.at(volumes, block.nodes[members], whole[elements[where], None] / block.shape.size)
    rows = sets.nodes(mesh, key / "zone", keys.zone) if keys.zone else mesh.used_nodes
    rows = np.intersect1d(rows, np.flatnonzero(volumes))
    return Measure(keys.of, keys.statistic, rows, volumes[rows], keys.threshold)


def _elements(mesh: Mesh, key: Key, zone: sets.Where | None) -> Ints:
    """An element set or a box stands for its elements, any other zone for those that it touches."""
    if zone is None:
        return sets.elements(mesh, key, None)
    solids, parts = {name.casefold() for name in mesh.element_sets}, []
    for item in zone:
        if item.casefold() in solids if isinstance(item, str) else item.model_fields_set == {"box"}:
            parts.append(sets.elements(mesh, key, [item]))
        else:
            nodes = sets.nodes(mesh, key, [item])
            touched = [np.isin(block.nodes, nodes).any(axis=1) for block in mesh.blocks]
            parts.append(np.flatnonzero(np.concatenate(touched)))
    if not len(elements := np.unique(np.concatenate(parts))):
        raise key.error("touches no solid element. Choose another set.")
    return elements
