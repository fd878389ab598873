"""*TRANSFORM, *BOUNDARY and *EQUATION."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.fem.conditions import Equations, Scaled, Support
from romnet.formats.deck.cards import Card, Place, key
from romnet.formats.deck.keywords import NAMED_SUPPORTS, stop_after
from romnet.formats.deck.mesh.assembly import TrainingRange, axes, two_points, unit
from romnet.formats.deck.mesh.deck_mesh import Model
from romnet.formats.deck.mesh.lookup import NONE
from romnet.formats.deck.mesh.tie_cards import read_ties
from romnet.formats.deck.steps.step_cards import LOADS, Step
from romnet.formats.deck.steps.step_values import condensed, follow, gather


def read_directions(model: Model) -> Floats:
    """(3 nodes, 3): the direction of each node's unknowns 1, 2 and 3."""
    frames = np.tile(np.eye(3), (len(model.mesh.xyz), 1, 1))
    for scope, card in model.each("TRANSFORM"):
        nodes = model.nodes.find(scope.name, card.required("NSET"), card.place)
        a, b = two_points(card)
        if card.choice("TYPE") != "C":
            frames[nodes] = axes(a, b, card.place) @ scope.rotation.T
            continue
        axis = scope.rotation @ unit(b - a, card.place)
        around = np.cross(axis, model.mesh.xyz[nodes] - scope.placed(a))
        on_axis = np.linalg.norm(around, axis=1) <= 1e-10 * np.ptp(model.mesh.xyz, axis=0).max()
        around[on_axis] = np.cross(axis, np.eye(3)[abs(axis).argmin()])
        around /= np.linalg.norm(around, axis=1, keepdims=True)
        frames[nodes, 0], frames[nodes, 1], frames[nodes, 2] = np.cross(around, axis), around, axis
    return frames.reshape(-1, 3)


def read_supports(model: Model, steps: list[Step], directions: Floats) -> tuple[Support, ...]:
    for scope, card in model.each("STEP", *LOADS):
        if scope.name:
            raise card.place.error(
                f"*{card.title} does not belong in a part or an instance. Move it below the "
                f"assembly, and write its sets as {scope.name}.SET."
            )
    if model.for_abaqus:  # which ramps displacements even where loads come at once
        steps = [replace(s, ramp=(s.times - s.start) / (s.times[-1] - s.start)) for s in steps]
    entries = gather(steps, ("BOUNDARY",), lambda card: _boundary(model, card))
    slots = np.unique(np.concatenate([NONE, *(own for own, _ in entries.values())]))
    packed = {card: (np.searchsorted(slots, own), v) for card, (own, v) in entries.items()}
    passages = list(follow(steps, packed, np.zeros(len(slots)), add=False))
    held = passages[0].given
    for number, passage in enumerate(passages, start=1):
        if len(changed := np.flatnonzero(passage.given != held)):
            node, unknown = divmod(slots[changed[0]], 3)
            raise passage.step.opening.place.error(
                f"step {number} {'frees' if held[changed[0]] else 'starts to hold'} direction "
                f"{unknown + 1} of node {model.mesh.node_ids[node]}, but romnet needs the same "
                f"unknowns held in every step. Hold them all from step 1 on, or "
                f"{stop_after(number - 1)}."
            )
    motions = condensed(steps, (passage.terms for passage in passages))
    owner = np.full(len(slots), -1)  # the first card that holds each slot, to name in messages
    for index, (own, _) in reversed(list(enumerate(packed.values()))):
        owner[own] = index
    supports = []
    for index, card in enumerate(packed):
        for unknown in range(3):
            if (mine := held & (owner == index) & (slots % 3 == unknown)).any():
                moving = [Scaled(m.values[mine], m.amplitude) for m in motions]
                moving = [motion for motion in moving if motion.values.any()]
                nodes = slots[mine] // 3
                supports.append(Support(card.label, nodes, directions[slots[mine]], tuple(moving)))
    return tuple(supports)


def _boundary(model: Model, card: Card) -> tuple[Ints, Floats]:
    slots, values = [NONE], [0.0]
    for place, (target, *fields) in card.rows():
        nodes = model.nodes.needed(model.scopes[-1], target, place)
        if len(fields) == 1 and key(fields[0]) in NAMED_SUPPORTS:
            unknowns, value = NAMED_SUPPORTS[key(fields[0])], 0.0
        else:
            first, last, value = card.padded(place, fields, 1, 3)
            last = last or first
            if first not in range(1, 7) or last not in range(int(first), 7):
                raise place.error(
                    f"*BOUNDARY holds directions 1 to 3 here, not {first:g} to {last:g}. Write the "
                    "first direction, the last and the value; give temperatures by *TEMPERATURE."
                )
            if first > 3 and value:
                raise place.error("the nodes of solids cannot be turned. Impose displacements.")
            unknowns = list(range(int(first) - 1, min(int(last), 3)))
        slots.append((3 * nodes[:, None] + np.array(unknowns, dtype=int)).ravel())
        values.append(value)
    return np.concatenate(slots), np.repeat(values, [len(own) for own in slots])


def read_equations(model: Model, directions: Floats) -> tuple[Equations, ...]:
    found = []
    for scope, card in model.each("EQUATION"):
        rows, slots, factors, count = [], [], [], 0
        for terms in _equations(model, scope, card):
            rows.append(count + np.arange(len(terms[0])).repeat(len(terms[1])))
            slots.append(terms[0].ravel())
            factors.append(np.tile(terms[1], len(terms[0])))
            count += len(terms[0])
        if rows:
            unknowns = np.concatenate(slots)
            vectors = directions[unknowns] * np.concatenate(factors)[:, None]
            found.append(Equations(card.label, np.concatenate(rows), unknowns // 3, vectors))
    return (*found, *read_ties(model))


def _equations(model: Model, scope: TrainingRange, card: Card) -> Iterator[tuple[Ints, Floats]]:
    """Slots (equations, terms) and factors (terms,). A set as first term makes one a node."""
    lines = card.rows()
    for start, head in lines:
        count = start.whole(head[0])
        words: list[tuple[Place, str]] = []
        while len(words) < 3 * count and (line := next(lines, None)):
            words += [(line[0], word) for word in line[1]]
        if len(head) > 1 or not count or len(words) != 3 * count:
            raise start.error(
                "an equation takes its number of terms, then a node, a direction and a factor "
                "for each."
            )
        nodes = [model.nodes.needed(scope, word, place) for place, word in words[::3]]
        unknowns = np.array([place.whole(word) - 1 for place, word in words[1::3]])
        if not np.isin(unknowns, range(3)).all():
            raise start.error("an equation may use directions 1, 2 and 3 only.")
        if any(len(own) > 1 for own in nodes[1:]):
            raise start.error(
                "only the first term may be a set of several nodes. Write one equation a pair."
            )
        slots = 3 * np.column_stack(np.broadcast_arrays(*nodes)) + unknowns
        yield slots, np.array([place.number(word) for place, word in words[2::3]])
