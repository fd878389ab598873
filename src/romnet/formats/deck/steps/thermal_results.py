"""*TEMPERATURE, FILE=: the temperatures of a step, from the results of a thermal run."""

from pathlib import Path

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.errors import InputError
from romnet.formats.deck.cards import Card
from romnet.formats.deck.mesh.deck_mesh import ModelData
from romnet.formats.deck.steps.step_cards import Step
from romnet.formats.deck.steps.step_values import Entries
from romnet.formats.frd import Frd, read_frd


def from_results(model: ModelData, steps: list[Step]) -> Entries:
    """For each such card, every node and the last temperatures of the file's step BSTEP."""
    files: dict[Path, Frd] = {}
    entries = {}
    for step in steps:
        cards = [card for card in step.cards if card.keyword == "TEMPERATURE"]
        for card in cards:
            if "FILE" in card.options:
                _check(card, cards[-1])
                if (path := _path(model, card)) not in files:
                    try:
                        files[path] = read_frd(path, ["NDTEMP"])
                    except InputError as error:
                        raise card.place.error(str(error)) from error
                entries[card] = _temperatures(model, card, files[path])
            elif "BSTEP" in card.options:
                raise card.place.error("BSTEP chooses a step of a file. Add FILE=, or remove it.")
    return entries


def _check(card: Card, last: Card) -> None:
    if card is not last:
        raise last.place.error(
            f"CalculiX ignores the FILE of {card.label} if another *TEMPERATURE follows in the "
            "step. Keep one of the two."
        )
    if "AMPLITUDE" in card.options:
        raise card.place.error("CalculiX ignores an AMPLITUDE beside FILE. Remove it.")


def _path(model: ModelData, card: Card) -> Path:
    name = card.required("FILE").replace("\\", "/")
    if Path(name).suffix.lower() in ("", ".odb", ".fil", ".sim"):
        raise card.place.error(
            f"FILE={name} names Abaqus's results (.odb or .fil), which romnet cannot read. Give "
            "CalculiX's .frd with its suffix, or remove FILE and BSTEP and give the temperatures "
            "as a field, such as a table of node and NT11."
        )
    return model.path.parent / name


def _temperatures(model: ModelData, card: Card, frd: Frd) -> tuple[Ints, Floats]:
    name, number = card.options["FILE"], card.place.whole(card.options.get("BSTEP", "1"))
    if not (blocks := [block for block in frd.blocks if block.step == number]):
        known = ", ".join(map(str, sorted({block.step for block in frd.blocks})))
        remedy = f"Set BSTEP to one of {known}." if known else "Ask for NT under *NODE FILE."
        raise card.place.error(f"{name} has no temperatures in its step {number}. {remedy}")
    mesh, block = model.mesh, blocks[-1]
    _, nodes, rows = np.intersect1d(mesh.node_ids, block.node_ids, return_indices=True)
    known_nodes = nodes[np.isfinite(block.values[rows, 0])]
    if len(missing := np.setdiff1d(mesh.used_nodes, known_nodes)):
        raise card.place.error(
            f"{name} has no temperature at {len(missing)} nodes, such as "
            f"{mesh.node_ids[missing[0]]}. Run the thermal job on this mesh, or remove FILE and "
            "BSTEP and give the file as a field, which is mapped by position."
        )
    return nodes, np.nan_to_num(block.values[rows, 0])
