"""The joints of a study's mesh file, which count, and its supports and loads, which do not."""

import warnings
from collections.abc import Iterator, Sequence

import numpy as np

from romnet.arrays import Ints
from romnet.fem.conditions import Equations
from romnet.formats.attachments import Attachments
from romnet.study import schema
from romnet.study.keys import Key, listing

_MOST_LISTED = 5


def file_equations(
    key: Key, found: Attachments, tied: Sequence[tuple[Ints, Ints]], held: Ints
) -> Iterator[Equations]:
    """The file's joints, less those between surfaces that the study has `tied` itself."""
    joints = [
        joint
        for joint in found.joints
        if not joint.sides or not all(_tied_by_study(pair, tied) for pair in joint.sides)
    ]
    if lacking := [joint for joint in joints if joint.equations is None]:
        lines = [f"{joint.name}: {joint.remedy}." for joint in lacking[:_MOST_LISTED]]
        more = [f"and {len(lacking) - _MOST_LISTED} more"] * (len(lacking) > _MOST_LISTED)
        head = "has cards that romnet lacks, and without them the part would be another:"
        raise key.error("\n".join([head, *lines, *more]))
    for joint in joints:
        with key.blamed():
            equations = joint.equations(held) if joint.equations else ()
        yield from (item for item in equations if len(item.rows))


def _tied_by_study(pair: tuple[Ints, Ints], tied: Sequence[tuple[Ints, Ints]]) -> bool:
    """Whether the study's ties between these two sides, either way round, cover one of them."""
    between = [
        (a, b)
        for sides in tied
        for a, b in (sides, sides[::-1])
        if np.isin(pair[0], a).any() and np.isin(pair[1], b).any()
    ]
    if not between:
        return False
    ours = map(np.concatenate, zip(*between, strict=True))
    return any(np.isin(side, nodes).all() for side, nodes in zip(pair, ours, strict=True))


def check_load_case(key: Key, found: Attachments, keys: schema.StudyFile, held: Ints) -> None:
    """Refuse or warn where the study's supports and loads leave out some of the mesh file's."""
    if found.masses and any(load.gravity or load.rotation for load in keys.load):
        raise key.error(
            f"has {found.masses[0]}, whose weight romnet would leave out. Delete the masses, and "
            "give their weight or centrifugal force as a [[load]] with `force`."
        )
    free = [name for name, nodes in found.supports.items() if not np.isin(nodes, held).all()]
    if free and not keys.boundary and not keys.equation:
        raise key.error(
            f"is held by {listing(free, _MOST_LISTED)}, but supports come from the study, which "
            "has none. Write a [[boundary]] for each."
        )
    if left := free + found.loads * (not keys.load):
        warnings.warn(
            f"{key}: the study's supports and loads replace the file's, so "
            f"{listing(left, _MOST_LISTED)} will not act.",
            stacklevel=1,
        )
