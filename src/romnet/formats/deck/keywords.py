"""The keywords, parameters and elements that romnet supports, skips or refuses."""

import re
from collections.abc import Iterator

from romnet.formats.deck.cards import WITH_INPUT, Card, Place, key

# These do not change the answer of a static analysis of isotropic solids.
SKIPPED = key(
    """heading, preprint, output, node print, el print, node file, el file, node output,
    element output, energy output, energy print, energy file, contact output, contact print,
    contact file, section print, section file, face print, integrated output, file format,
    integrated output section, print, monitor, diagnostics, controls, solver controls,
    section controls, hourglass stiffness, orientation, conductivity, specific heat, latent heat,
    inelastic heat fraction, electrical conductivity, damping, physical constants, no analysis"""
).split(",")

# These move or make nodes or elements, so not even the mesh can be read without them.
MESH_GENERATORS = {"NGEN", "NFILL", "NCOPY", "NMAP", "ELGEN", "ELCOPY", "IMPORT", "IMPERFECTION"}

# The translations that each named condition holds. Solids have no rotations.
NAMED_SUPPORTS = {
    "ENCASTRE": [0, 1, 2],
    "PINNED": [0, 1, 2],
    "XSYMM": [0],
    "YSYMM": [1],
    "ZSYMM": [2],
    "XASYMM": [1, 2],
    "YASYMM": [0, 2],
    "ZASYMM": [0, 1],
}

_LOAD = "OP=NEW|MOD AMPLITUDE TIMEDELAY"
_PROCEDURE = "DIRECT SOLVER"
# Each keyword's parameters, with their allowed values where those are limited.
_SUPPORTED = {
    "ROMNET": "SHARE FAILURESTRAIN",
    "NODE": "NSET SYSTEM=R",
    "SYSTEM": "",
    "ELEMENT": "TYPE ELSET",
    "NSET": "NSET ELSET GENERATE INSTANCE INTERNAL UNSORTED",
    "ELSET": "ELSET GENERATE INSTANCE INTERNAL UNSORTED",
    "SURFACE": "NAME TYPE=ELEMENT|NODE INTERNAL TRIM",
    "PART": "NAME",
    "ENDPART": "",
    "ASSEMBLY": "NAME",
    "ENDASSEMBLY": "",
    "INSTANCE": "NAME PART",
    "ENDINSTANCE": "",
    "SOLIDSECTION": "ELSET MATERIAL ORIENTATION CONTROLS",
    "MATERIAL": "NAME",
    "ELASTIC": "TYPE=ISO|ISOTROPIC MODULI",
    "PLASTIC": "HARDENING=ISOTROPIC|KINEMATIC|COMBINED NUMBERBACKSTRESSES "
    "DATATYPE=HALFCYCLE|STABILIZED|PARAMETERS",
    "CYCLICHARDENING": "PARAMETERS",
    "CREEP": "LAW=NORTON|TIME|STRAIN TIME=TOTAL",
    "EXPANSION": "ZERO TYPE=ISO",
    "DENSITY": "",
    "AMPLITUDE": "NAME TIME=TOTALTIME|STEPTIME DEFINITION=TABULAR VALUE=RELATIVE SHIFTX SHIFTY",
    "TIMEPOINTS": "NAME TIME=TOTALTIME|STEPTIME GENERATE",
    "INITIALCONDITIONS": "TYPE=TEMPERATURE",
    "TRANSFORM": "NSET TYPE=R|C",
    "EQUATION": "",
    "TIE": "NAME POSITIONTOLERANCE ADJUST CYCLICSYMMETRY TYPE NOROTATION NOTHICKNESS",
    "CYCLICSYMMETRYMODEL": "N TIE NGRAPH ELSET CHECK",
    "STEP": "NAME INC INCF NLGEOM=NO AMPLITUDE=RAMP|STEP UNSYMM EXTRAPOLATION SOLVER",
    "STATIC": _PROCEDURE,
    "VISCO": f"{_PROCEDURE} CETOL",
    "ENDSTEP": "",
    "BOUNDARY": f"{_LOAD} TYPE=DISPLACEMENT",
    "CLOAD": _LOAD,
    "DLOAD": _LOAD,
    "DSLOAD": _LOAD,
    "TEMPERATURE": f"{_LOAD} FILE BSTEP",
    "RESTART": "WRITE FREQUENCY OVERLAY NUMBERINTERVAL TIMEMARKS",
}
_PARAMETERS = {
    keyword: {name: values for name, _, values in (word.partition("=") for word in words.split())}
    | ({"INPUT": ""} if keyword in WITH_INPUT else {})
    for keyword, words in _SUPPORTED.items()
}
_SOLVED_ELEMENT = re.compile(r"C3D(4|6|8[RI]?|10[MI]?|15|20R?)(H|HS)?T?")
_SOLVED_LOAD = re.compile(r"P[1-6]?|GRAV|CENTRIF")

_ABAQUS_PARAMETERS = {
    "PLASTIC": ("DATATYPE", "NUMBERBACKSTRESSES"),
    "CYCLICHARDENING": ("PARAMETERS",),
    "OUTPUT": ("FIELD", "HISTORY"),
    "STEP": ("NAME",),
    "TIE": ("TYPE",),
}
_ABAQUS_ELEMENT = re.compile(r"C3D\d+[RI]?[HM]")


def only_abaqus_knows(card: Card) -> bool:
    match card.keyword:
        case "ASSEMBLY" | "INSTANCE" | "PREPRINT" | "SYSTEM":
            return True
        case "BOUNDARY":
            return any(key(row[-1]) in NAMED_SUPPORTS for _, row in card.rows())
        case "CREEP":
            return card.choice("LAW") in ("TIME", "STRAIN")
        case "ELEMENT":
            return bool(_ABAQUS_ELEMENT.match(card.choice("TYPE")))
    return any(name in card.options for name in _ABAQUS_PARAMETERS.get(card.keyword, ()))


def unsupported(card: Card) -> Iterator[tuple[Place, str]]:
    """What in this card would change the answer and romnet cannot do, with its place."""
    if card.keyword in SKIPPED:
        return
    title = f"*{card.title.upper()}"
    if card.keyword not in _PARAMETERS:
        yield card.place, title
        return
    for name, value in card.options.items():
        allowed = _PARAMETERS[card.keyword].get(name)
        if allowed is None or (allowed and key(value) not in allowed.split("|")):
            yield card.place, f"{title}, {name}={value}".rstrip("=")
    if card.keyword == "ELEMENT" and not _SOLVED_ELEMENT.fullmatch(card.choice("TYPE")):
        yield card.place, f"*ELEMENT, TYPE={card.choice('TYPE')}"
    if card.keyword in ("DLOAD", "DSLOAD"):
        kinds: dict[str, Place] = {}
        for place, fields in card.rows():
            kinds.setdefault(key("".join(fields[1:2])), place)
        for kind, place in kinds.items():
            if kind and not _SOLVED_LOAD.fullmatch(kind):
                yield place, f"{title} of type {kind}"


def stop_after(step: int) -> str:
    """The remedy for a later step that romnet cannot follow. Only `solve` has the option."""
    return f"stop earlier, with last_step = {step} in a study or with `solve --last-step {step}`"
