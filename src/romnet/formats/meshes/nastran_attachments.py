"""Sorts the cards of Nastran bulk data that join, hold or load its solids."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from romnet.arrays import Ints
from romnet.fem.mesh import Mesh
from romnet.formats.attachments import ELEMENT_REMEDY, TIE_REMEDY, Attachments, Joint, bridging
from romnet.formats.meshes.bulk import Bulk
from romnet.formats.meshes.nastran import ELEMENTS, SHELLS
from romnet.formats.meshes.nastran_grids import Grids
from romnet.formats.meshes.nastran_links import LINKS, constraints, link_equations

_BEAMS = "CBAR", "CBEAM", "CROD", "CTUBE"
_BEAM_PROPERTIES = "PBAR PBARL PBEAM PBEAML PBCOMP PBMSECT PBRSECT PROD PTUBE"
_SHELL_PROPERTIES = "PCOMP PCOMPG PCOMPP PLPLANE PPLANE"
# A shell thinner than this share of its width only marks a face, or reads the stress on it.
_SKIN = 2e-3
# The names of elements start with C. So do these cards, which add no static stiffness.
_NO_STIFFNESS = re.compile(r"CORD.*|CONV.*|CHBDY.|CDAMP.*|CVISC|CAERO.|CREEP|CSET1?|CBARAO|CSSCHD")
_MASSES = re.compile(r"CONM.|CMASS.|NSML?1?")
_LOADS = re.compile(r"FORCE.?|MOMENT.?|PLOAD.*|GRAV|ACCEL1?|RFORCE.?|SPCD|CLOAD")
_CONTACT = re.compile(r"BCTABL.*|BCONECT|BCONP|BSCONP|BCBODY.?|CONTACT|TIE")
_OTHER_LINKS = re.compile(
    r"RB[EAJ].*|RSPLINE|RSSCON|RTRPLT1|MPC(AX|D|Y)|JOINTG|GENEL|BOLT|PRETENS|CY(JOIN|AX|SYM)"
)


def nastran_attachments(path: Path, mesh: Mesh) -> Attachments:
    bulk = Bulk(path)
    grids, found = Grids(bulk), Attachments()
    counts = Counter(name.decode() for name in bulk.names.tolist())
    labels = {card: f"{card} ({_cards(count)})" for card, count in counts.items()}
    links = [labels[card] for card in LINKS if card in counts]
    if any(set(held) & set(b"123") for held in np.unique(grids.held)):
        links.append("GRID's permanent constraints")
    if links:
        name = f"{', '.join(links)} in {path}"
        found.joints.append(Joint(name, lambda held: [link_equations(bulk, grids, name, held)]))
    if bulk.selects("K2GG"):
        remedy = "Mesh that piece with solids, or remove K2GG from the case control"
        found.joints.append(Joint(f"the stiffness matrix K2GG in {path}", remedy=remedy))
    for card, label in labels.items():
        name = f"{label} in {path}"
        if card in SHELLS or card in _BEAMS:
            found.joints.extend(_structural(bulk, grids, mesh, card))
        elif card in ("BGSET", "BCTSET"):
            found.joints.extend(_paired(bulk, mesh, card))
        elif card in ELEMENTS or card in LINKS or _NO_STIFFNESS.fullmatch(card):
            continue
        elif _MASSES.fullmatch(card):
            found.masses.append(name)
        elif _LOADS.fullmatch(card):
            found.loads.append(label)
        elif _CONTACT.fullmatch(card):
            found.joints.append(Joint(name, remedy=f"{TIE_REMEDY}, and delete these cards"))
        elif _OTHER_LINKS.fullmatch(card):
            remedy = "Replace them by RBE2 or MPC cards, or by the study's constraints"
            found.joints.append(Joint(name, remedy=remedy))
        elif card.startswith("C"):
            found.joints.append(Joint(name, remedy=ELEMENT_REMEDY))
    held: dict[str, list[Ints]] = defaultdict(list)
    for constraint in constraints(bulk):
        if constraint.holds_displacement:
            held[constraint.name].append(constraint.ranges)
    found.supports.update({n: grids.numbering.within(np.vstack(r)) for n, r in held.items()})
    return found


def _structural(bulk: Bulk, grids: Grids, mesh: Mesh, card: str) -> Iterator[Joint]:
    """Shells and beams that carry load. Meshers also write them to mark faces and edges."""
    corners = ELEMENTS[card][1] if card in SHELLS else 2
    table = bulk.integers(bulk.table(card, 2 + corners), card)
    numbers = np.where(table[:, 1], table[:, 1], table[:, 0])  # of properties; by default its own
    nodes = grids.numbering.rows(table[:, 2:])
    names = _SHELL_PROPERTIES if card in SHELLS else _BEAM_PROPERTIES
    defined = [bulk.integers(bulk.table(name, 1), name).ravel() for name in names.split()]
    stiff = np.isin(numbers, np.concatenate(defined))
    for fields in bulk.table("PSHELL", 3) if card in SHELLS else ():
        own = numbers == bulk.integer(fields[0], "PSHELL")
        if own.any() and fields[1]:  # a PSHELL without a material has no stiffness
            width = np.median(np.linalg.norm(np.ptp(mesh.xyz[nodes[own]], axis=1), axis=1))
            thick = not fields[2] or bulk.reals(fields[2:], "PSHELL").item() > _SKIN * width
            stiff |= own & thick
    joining = bridging(mesh, nodes)
    if (carrying := stiff | joining).any():
        name = f"{card} ({_cards(carrying.sum())}, such as {table[carrying][0, 0]}) in {bulk.path}"
        marks = f". If they only mark the solids, delete their property {numbers[carrying][0]}"
        yield Joint(name, remedy=ELEMENT_REMEDY + marks * (not joining.any()))


def _paired(bulk: Bulk, mesh: Mesh, card: str) -> Iterator[Joint]:
    """Glue or contact between regions: one pair a line."""
    for fields in bulk.cards(card):
        lines = np.append(fields, [b""] * (-len(fields) % 8)).reshape(-1, 8)
        for pair in bulk.integers(lines[lines[:, 1] != b"", 1:3], card):
            first, second = (f"BSURFS_{number}" for number in pair)
            name = f"{card} {fields[0].decode()} (regions {pair[0]} and {pair[1]}) in {bulk.path}"
            if first in mesh.surfaces and second in mesh.surfaces:
                a, b = (mesh.nodes_of_faces(mesh.surfaces[side]) for side in (first, second))
                remedy = f'{TIE_REMEDY}, with set = "{first}" and to = "{second}"'
                yield Joint(name, remedy=remedy, sides=[(a, b)])
            else:
                yield Joint(name, remedy=f"{TIE_REMEDY}, and delete this card")


def _cards(count: int) -> str:
    return f"{count:,} card{'s' * int(count > 1)}"
