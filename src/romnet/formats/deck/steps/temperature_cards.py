"""The temperatures of a deck, split into the input field and what stays fixed."""

from dataclasses import replace

import numpy as np

from romnet.arrays import Bools, Floats, Ints
from romnet.errors import InputError
from romnet.fem.curve import Curve
from romnet.formats.deck.cards import Card
from romnet.formats.deck.mesh.assembly import Scope
from romnet.formats.deck.mesh.deck_mesh import ModelData
from romnet.formats.deck.steps.step_cards import Step, all_times
from romnet.formats.deck.steps.step_values import StepValues, follow, gather, separated
from romnet.formats.deck.steps.thermal_results import from_results
from romnet.inputs.heating import Heating


def read_heating(
    model: ModelData, steps: list[Step], field_step: int | None
) -> tuple[Heating, float, float]:
    """The heating, and the lowest and highest temperature that the deck itself reaches."""

    def read(card: Card, scope: Scope = model.scopes[-1]) -> tuple[Ints, Floats]:
        nodes, values = model.nodes.targets(scope, card, 1, 1)
        return nodes, values[:, 0]

    files = from_results(model, steps)
    entries = gather(steps, ("TEMPERATURE",), lambda card: files.get(card) or read(card))
    used = model.mesh.used_nodes
    initial = np.full(len(model.mesh.xyz), np.nan)
    for scope, card in model.each("INITIALCONDITIONS"):
        card.required("TYPE")
        nodes, values = read(card, scope)
        initial[nodes] = values
    unset = used[np.isnan(initial[used])]
    if len(unset) and (entries or len(unset) < len(used)):
        raise InputError(
            f"{model.path}: {len(unset)} nodes, such as {model.mesh.node_ids[unset[0]]}, have no "
            "initial temperature. Give one by *INITIAL CONDITIONS, TYPE=TEMPERATURE."
        )
    initial = np.nan_to_num(initial, nan=float(np.nan_to_num(initial[used]).min()))

    history = list(follow(steps, entries, initial, add=False))
    peaks, low, high = [], initial[used].min(), initial[used].max()
    for during in history:
        increments = [-1] if during.ramped else range(len(during.step.times))
        frames = (during.at(increment)[used] for increment in increments)
        heat = [(frame.max(), frame.mean(), frame.min()) for frame in frames]
        low, high = min(low, *(h[2] for h in heat)), max(high, *(h[0] for h in heat))
        peaks.append((max(heat), increments[heat.index(max(heat))]))

    def rank(index: int) -> tuple[object, ...]:
        heated = any(card in entries for card in steps[index].cards) or not history[index].ramped
        return abs(steps[index].share or 0), heated, peaks[index][0]

    chosen = max(range(len(steps)), key=rank) if field_step is None else field_step - 1
    field = history[chosen].at(peaks[chosen][1])
    hottest = [during.at(peak[1]) for during, peak in zip(history, peaks, strict=True)]
    shares = _field_amplitudes(history, hottest, chosen, initial)
    remainder = (
        [
            *((values - initial, factors) for values, factors in during.terms),
            (initial, np.sum([factors for _, factors in during.terms], axis=0) - 1),
            (field - initial, -share),
        ]
        for during, share in zip(history, shares, strict=True)
    )
    fixed = separated(steps, remainder, noise=1e-10 * max(abs(low), abs(high)))
    heating = Heating(
        initial=initial,
        mean=field,
        amplitudes=(Curve.through(all_times(steps), np.concatenate([[0.0], *shares])),),
        fixed=tuple(replace(frame, values=frame.values + initial) for frame in fixed),
    )
    return heating, float(low), float(high)


def _field_amplitudes(
    history: list[StepValues], hottest: list[Floats], chosen: int, initial: Floats
) -> list[Floats]:
    """The amplitude of the input field, which replaces step `chosen`, at the times of each step.

    Later steps follow the field if they keep or repeat its temperatures on most heated nodes.
    """
    field = hottest[chosen]
    rise = field - initial
    heated: Bools = rise != 0 if rise.any() else np.ones(len(rise), dtype=bool)

    def agree(one: Floats, other: Floats) -> bool:
        return bool(np.isclose(one, other, rtol=1e-9)[heated].mean() > 0.5)

    shares, last, before = [], 0.0, initial
    for index, (during, peak) in enumerate(zip(history, hottest, strict=True)):
        step, unit = during.step, history[chosen].step.share
        end = 0.0
        if unit and step.share is not None:
            end = step.share / unit
        elif index > chosen and agree(peak, before) and during.ramped:
            end = last
        elif index == chosen or (index > chosen and agree(peak, field)):
            end = 1.0
        share = last + (end - last) * step.ramp
        if not during.ramped and rise.any() and index >= chosen:
            scale = (peak @ (field * heated)) / ((field @ (field * heated)) or 1)
            if agree(peak, scale * field):  # the input's temperatures, times an amplitude
                reach = np.sum([(v @ rise) * factors for v, factors in during.terms], axis=0)
                share = ((reach - initial @ rise) / (rise @ rise)).clip(min=0)
        shares.append(share)
        last, before = share[-1], during.at(-1)
    return shares
