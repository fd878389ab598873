"""*TRANSFORM, *BOUNDARY and *EQUATION. The slot of a displacement is 3 node + direction."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.fem.conditions import Equations, Scaled, Support, cylindrical_axes
from romnet.formats.deck.cards import Card, Place, key
from romnet.formats.deck.keywords import NAMED_SUPPORTS, stop_after
from romnet.formats.deck.mesh.assembly import Scope, axes, two_points, unit
from romnet.formats.deck.mesh.deck_mesh import ModelData
from romnet.formats.deck.mesh.lookup import EMPTY
from romnet.formats.deck.mesh.tie_cards import read_tie
from romnet.formats.deck.steps.step_cards import LOADS, Step
from romnet.formats.deck.steps.step_values import follow_from_zero, gather, separated


def read_directions(model: ModelData) -> Floats:
    """(3 nodes, 3): the direction of each node's unknowns 1, 2 and 3."""
    frames = np.tile(np.eye(3), (len(model.mesh.xyz), 1, 1))
    for scope, card in model.each("TRANSFORM"):
        nodes = model.nodes.find(scope.name, card.required("NSET"), card.place)
        a, b = two_points(card)
        if card.choice("TYPE") != "C":
            frames[nodes] = axes(a, b, card.place) @ scope.rotation.T
            continue
        axis = scope.rotation @ unit(b - a, card.place)
        tolerance = 1e-10 * np.ptp(model.mesh.xyz, axis=0).max()
        vectors, _ = cylindrical_axes(model.mesh.xyz[nodes] - scope.placed(a), axis, tolerance)
        frames[nodes] = vectors.swapaxes(0, 1)
    return frames.reshape(-1, 3)


def read_supports(model: ModelData, steps: list[Step], directions: Floats) -> tuple[Support, ...]:
    for scope, card in model.each("STEP", *LOADS):
        if scope.name:
            raise card.place.error(
                f"*{card.title} does not belong in a part or an instance. Move it below the "
                f"assembly, and write its sets as {scope.name}.SET."
            )
    if model.for_abaqus:  # Abaqus ramps displacements even where loads come at once
        steps = [replace(s, ramp=(s.times - s.start) / (s.times[-1] - s.start)) for s in steps]
    entries = gather(steps, ("BOUNDARY",), lambda card: _boundary(model, card))
    slots, following = follow_from_zero(steps, entries, add=False)
    history = list(following)
    held = history[0].given
    for number, values in enumerate(history, start=1):
        if len(changed := np.flatnonzero(values.given != held)):
            node, unknown = divmod(slots[changed[0]], 3)
            raise values.step.opening.place.error(
                f"step {number} {'frees' if held[changed[0]] else 'starts to hold'} direction "
                f"{unknown + 1} of node {model.mesh.node_ids[node]}, but romnet needs the same "
                f"unknowns held in every step. Hold them all from step 1 on, or "
                f"{stop_after(number - 1)}."
            )
    motions = separated(steps, (values.terms for values in history))
    owner = np.full(len(slots), -1)  # the first card that holds each slot, to name in messages
    for index, (own, _) in reversed(list(enumerate(entries.values()))):
        owner[np.searchsorted(slots, own)] = index
    supports = []
    for index, card in enumerate(entries):
        for unknown in range(3):
            if (mine := held & (owner == index) & (slots % 3 == unknown)).any():
                moving = [Scaled(m.values[mine], m.amplitude) for m in motions]
                moving = [motion for motion in moving if motion.values.any()]
                nodes = slots[mine] // 3
                supports.append(Support(card.label, nodes, directions[slots[mine]], tuple(moving)))
    return tuple(supports)


def _boundary(model: ModelData, card: Card) -> tuple[Ints, Floats]:
    slots, values = [EMPTY], [0.0]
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


def read_equations(model: ModelData, directions: Floats) -> tuple[Equations, ...]:
    found = [read_equation(model, *item, directions) for item in model.each("EQUATION")]
    found += [read_tie(model, *item) for item in model.each("TIE")]
    return tuple(chain.from_iterable(found))


def read_equation(
    model: ModelData, scope: Scope, card: Card, directions: Floats
) -> Iterator[Equations]:
    """All equations of one card together, if it has any."""
    if equations := list(_equation_terms(model, scope, card)):
        sizes = np.concatenate([np.full(*slots.shape) for slots, _ in equations])
        slots, factors = (np.concatenate(part, axis=None) for part in zip(*equations, strict=True))
        rows = np.arange(len(sizes)).repeat(sizes)
        yield Equations(card.label, rows, slots // 3, directions[slots] * factors[:, None])


def _equation_terms(model: ModelData, scope: Scope, card: Card) -> Iterator[tuple[Ints, Floats]]:
    """Slots and factors, (equations, terms). A set as first term gives one for each node."""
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
        yield slots, np.tile([place.number(word) for place, word in words[2::3]], (len(slots), 1))
