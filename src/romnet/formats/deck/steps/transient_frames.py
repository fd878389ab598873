"""The frames of a deck whose temperatures are a transient."""

import numpy as np

from romnet.fem.curve import Curve
from romnet.formats.deck.steps.step_cards import Step, all_times
from romnet.inputs.heating import Heating

MOST_FRAMES = 1000


def frame_amplitudes(steps: list[Step], heating: Heating) -> tuple[Curve, ...]:
    """A frame at the end of each step and at each corner of a temperature's amplitude.

    There are none if the deck sets its temperatures only once, with no amplitude.
    """
    cards = [[card for card in step.cards if card.keyword == "TEMPERATURE"] for step in steps]
    if sum(map(bool, cards)) < 2 and not any("AMPLITUDE" in c.options for s in cards for c in s):
        return ()
    times = all_times(steps)
    curves = [*heating.amplitudes, *(frame.amplitude for frame in heating.fixed)]
    slopes = np.diff([curve(times) for curve in curves]) / np.diff(times)
    bends = abs(np.diff(slopes)) > 1e-7 * abs(slopes).max(axis=1, keepdims=True)
    corners = times[1:-1][bends.any(axis=0)]
    frames = [[0.0]]  # for each, the times at which the part has its temperatures
    for step in steps:
        *inside, end = step.times
        inside = np.intersect1d(inside, corners).tolist()
        if step.ramp[0] == 1 and inside == [step.times[0]]:  # applied at once, and then held
            frames.append([*inside, end])
        else:
            frames += [[time] for time in (*inside, end)]
    return hat_functions(frames) if 2 < len(frames) <= MOST_FRAMES + 1 else ()


def hat_functions(frames: list[list[float]]) -> tuple[Curve, ...]:
    """For each frame after the initial one: 1 at its times, and 0 at its neighbours'."""
    curves = []
    for index in range(1, len(frames)):
        before, own, after = frames[index - 1][-1:], frames[index], frames[index + 1 : index + 2]
        times = [*before, *own, *(following[0] for following in after)]
        curves.append(Curve.through(times, np.isin(times, own)))
    return tuple(curves)
