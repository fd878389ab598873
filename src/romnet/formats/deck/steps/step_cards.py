"""The steps of a deck, laid end to end on one grid of times."""

import warnings
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from romnet.arrays import Bools, Floats
from romnet.errors import InputError
from romnet.fem.curve import Curve
from romnet.formats.deck.cards import Card, key
from romnet.materials.material import Material
from romnet.solid.problem import MOST_STEPS

# A static step keeps the deck's increments if they are all equal and at least this many.
_FIXED_PARTS = 10
_FIRST_PARTS = 4  # increments for a step, or for an amplitude's rise, before they are refined
# A sudden load rises over this fraction of the first step, since creep is fastest at time 0.
_INSTANT = 1e-9
LOADS = ("BOUNDARY", "CLOAD", "DLOAD", "DSLOAD", "TEMPERATURE")
_IN_STEPS_ONLY = ("STATIC", "VISCO", "ENDSTEP", *LOADS[1:])
_ABOVE_STEPS_ONLY = ("EQUATION", "TIE", "TRANSFORM", "MATERIAL", "SOLIDSECTION", "ELEMENT")


@dataclass(frozen=True, eq=False)
class Amplitude:
    curve: Curve  # against total time
    total_time: bool  # not defined in step time, so that it goes on in later steps


@dataclass(frozen=True, eq=False)
class Step:
    opening: Card
    cards: list[Card]
    early: list[Card]  # those of `cards` that stand above the first *STEP
    amplitudes: dict[Card, Amplitude]  # of the loads that have one
    start: float
    times: Floats  # the ends of its increments
    span: slice  # where those stand among the times of all steps
    ramp: Floats  # at each time, how far a load with no amplitude has come
    open_steps: Bools  # the increments that may be refined
    creeps: bool
    direct: bool
    share: float | None  # in an exported deck, the amplitude of the input field at the end


def _split_steps(path: Path, cards: list[Card]) -> list[list[Card]]:
    """The cards of each step, from its *STEP on."""
    steps: list[list[Card]] = []
    inside = False
    for card in cards:
        if (inside and card.keyword in _ABOVE_STEPS_ONLY) or (steps and card.keyword == "EQUATION"):
            raise card.place.error(f"*{card.title} belongs above the first *STEP. Move it.")
        if "TIMEDELAY" in card.options and "AMPLITUDE" not in card.options:
            raise card.place.error("TIME DELAY shifts an amplitude. Add AMPLITUDE=, or remove it.")
        if card.keyword == "STEP":
            if inside:
                break
            steps.append([card])
            inside = True
        elif inside:
            steps[-1].append(card)
            inside = card.keyword != "ENDSTEP"
        elif card.keyword in _IN_STEPS_ONLY or (card.keyword == "BOUNDARY" and steps):
            raise card.place.error(f"*{card.title} belongs between *STEP and *END STEP. Move it.")
    if inside:
        raise steps[-1][0].place.error("this step has no *END STEP. Is the deck cut short?")
    if not steps:
        raise InputError(
            f"{path} has no *STEP, so nothing to solve. Add one, or use it as the mesh of a study."
        )
    return steps


def read_steps(path: Path, cards: list[Card], materials: tuple[Material, ...]) -> list[Step]:
    named = _by_name(cards)
    yields = any(material.law.yield_stress for material in materials)
    viscous = any(material.law.creeps for material in materials)
    steps: list[Step] = []
    ongoing: list[Curve] = []  # the amplitudes in total time of earlier steps
    start, count = 0.0, 0
    for opening, *inside in _split_steps(path, cards):
        above = [] if steps else cards[: cards.index(opening)]
        early = [card for card in above if card.keyword == "BOUNDARY"]
        own = early + inside
        procedures = [card for card in own if card.keyword in ("STATIC", "VISCO")]
        if len(procedures) != 1:
            raise opening.place.error("a step needs one *STATIC or *VISCO. Add or remove one.")
        (procedure,) = procedures
        first, period, largest = _increments(procedure)
        loads = [card for card in own if card.keyword in LOADS]
        amplitudes = {c: _amplitude(c, named, start) for c in loads if "AMPLITUDE" in c.options}
        curves = ongoing + [amplitude.curve for amplitude in amplitudes.values()]
        ongoing += [one.curve for one in amplitudes.values() if one.total_time]
        shares = [c.number("SHARE") for c in own if "SHARE" in c.options]
        visco = procedure.keyword == "VISCO"
        direct = procedure.choice("DIRECT", "NO") != "NO"
        sudden = opening.choice("AMPLITUDE", "STEP" if visco else "RAMP") == "STEP"
        marks = [_time_points(c, named, start) for c in own if "TIMEPOINTS" in c.options]
        listed = _including(np.array([period]), np.concatenate([[period], *marks]))
        exported = bool(shares) and first == listed[0]
        even = not visco and first == largest <= period / _FIXED_PARTS * (1 + 1e-9)
        creeping = visco and viscous
        if direct:
            grid = _grown(procedure, period, first, first, 1)
        elif exported:
            grid = listed
        else:
            largest = min(largest, period / _FIRST_PARTS)
            if creeping:
                grid = _grown(procedure, period, min(first, period / 1000), largest, 2)
            elif yields and (loads or curves):
                grid = _grown(procedure, period, max(first, period / 100), largest, 1.5)
            else:
                grid = np.array([period])
            curves = [replace(curve, x=curve.x - start) for curve in curves]  # in step time
            grid = _including(grid, np.concatenate([listed, *(curve.x for curve in curves)]))
            if yields or creeping:
                grid = _split_where_steep(grid, curves)
            if sudden and creeping and not start:
                grid = np.union1d(grid, _INSTANT * period)
        span = slice(count, count := count + len(grid))
        if count > MOST_STEPS or not np.diff(start + np.r_[0, grid]).all():
            raise _too_fine(procedure)
        open_steps = np.full(len(grid), not (direct or exported or even))
        # A sudden load rises over the first increment. Splitting that would make it a ramp.
        open_steps[0] &= not (sudden and creeping)
        step = Step(
            opening=opening,
            cards=own,
            early=early,
            amplitudes=amplitudes,
            start=start,
            times=start + grid,
            span=span,
            ramp=np.ones(len(grid)) if sudden else grid / period,
            open_steps=open_steps,
            creeps=visco,
            direct=direct,
            share=shares[0] if shares else None,
        )
        steps.append(step)
        start += period
    return steps


def all_times(steps: list[Step]) -> Floats:
    """Zero, then the end of every increment."""
    return np.concatenate([[0.0], *(step.times for step in steps)])


def creep_clock(steps: list[Step], power: float) -> Curve:
    """The integral of t^power over the *VISCO steps.

    With DIRECT each increment takes t^power at its end, as CalculiX does, so that the two agree.
    """
    gains = [
        step.creeps * clock_gains(np.r_[step.start, step.times], power, step.direct)
        for step in steps
    ]
    return Curve.through(all_times(steps), np.cumsum(np.concatenate([[0.0], *gains])))


def clock_gains(times: Floats, power: float, direct: bool) -> Floats:
    """The integral of t^power over each increment."""
    if direct:
        return times[1:] ** power * np.diff(times)
    return np.diff(times ** (power + 1)) / (power + 1)


def _increments(card: Card) -> tuple[float, float, float]:
    """The first increment, the length of the step and the largest increment."""
    rows = card.numbers(0, 5)
    first, period, _, largest, _ = rows[0] if len(rows) else np.zeros(5)
    period = period or 1.0
    if len(rows) > 1 or rows.min(initial=0) < 0 or first > period:
        raise card.place.error(
            f"*{card.title} takes one line: the first increment, the step's time (no shorter), "
            "the smallest increment and the largest."
        )
    return float(first or period), float(period), float(largest or period)


def _too_fine(card: Card) -> InputError:
    return card.place.error(
        f"the increments are too small: romnet takes {MOST_STEPS} at most. Make them larger."
    )


def _grown(card: Card, period: float, first: float, largest: float, growth: float) -> Floats:
    """Two increments of `first`, then growing ones: as CalculiX takes while it converges well."""
    if period > MOST_STEPS * largest:
        raise _too_fine(card)
    size = min(max(first, 1e-9 * period), largest)
    times = [size]
    while times[-1] < period - 1e-4 * size:
        times.append(times[-1] + size)
        size = min(size * growth, largest)
    return np.array([*times[:-1], period])


def _including(grid: Floats, marks: Floats) -> Floats:
    """Add the times `marks`, and drop the points of the grid within a tenth increment of one."""
    period = grid[-1]
    marks = np.unique(marks[(marks > 1e-9 * period) & (marks < (1 - 1e-9) * period)])
    marks = np.r_[marks[np.diff(marks, prepend=0) > 1e-9 * period], period]
    after = np.searchsorted(marks, grid)
    gap = np.minimum(marks[after] - grid, grid - np.r_[0, marks][after])
    return np.union1d(grid[gap > 0.1 * np.diff(grid, prepend=0)], marks)


def _split_where_steep(grid: Floats, curves: list[Curve]) -> Floats:
    """Split the increments over which an amplitude moves by more than a quarter of its peak."""
    edges = np.r_[0, grid]
    parts = np.ones(len(grid), dtype=int)
    for curve in curves:
        if peak := abs(curve.y).max():
            needed = np.ceil(_FIRST_PARTS * abs(np.diff(curve(edges))) / peak - 1e-6)
            parts = np.maximum(parts, needed)
    pieces = zip(pairwise(edges), parts.astype(int), strict=True)
    return np.concatenate([np.linspace(*ends, count + 1)[1:] for ends, count in pieces])


def _by_name(cards: list[Card]) -> dict[tuple[str, str], Card]:
    """The amplitudes and time points. Of two with one name, CalculiX keeps the first."""
    named: dict[tuple[str, str], Card] = {}
    for card in cards:
        if card.keyword in ("AMPLITUDE", "TIMEPOINTS"):
            first = named.setdefault((card.keyword, key(card.required("NAME"))), card)
            if first is not card:
                message = f"{card.place}: the name {card.options['NAME']} is taken"
                warnings.warn(f"{message}, so {first.label} counts instead.", stacklevel=1)
    return named


def _named(load: Card, keyword: str, named: dict[tuple[str, str], Card]) -> Card:
    if (keyword, load.choice(keyword)) not in named:
        known = [card.options["NAME"] for card in named.values() if card.keyword == keyword]
        raise load.place.unknown(f"*{keyword}", load.options[keyword], known)
    return named[keyword, load.choice(keyword)]


def _flat(card: Card) -> Floats:
    return np.array([place.number(word) for place, fields in card.rows() for word in fields])


def _amplitude(load: Card, named: dict[tuple[str, str], Card], start: float) -> Amplitude:
    card = _named(load, "AMPLITUDE", named)
    values = _flat(card)
    if not len(values) or len(values) % 2 or (np.diff(values[::2]) < 0).any():
        raise card.place.error("*AMPLITUDE takes pairs of time and value, in the order of time.")
    total_time = card.choice("TIME") == "TOTALTIME"
    delay = load.number("TIMEDELAY") + (0 if total_time else start)
    times, factors = values[::2] + card.number("SHIFTX"), values[1::2] + card.number("SHIFTY")
    return Amplitude(Curve.through(times + delay, factors), total_time)


def _time_points(request: Card, named: dict[tuple[str, str], Card], start: float) -> Floats:
    """In the time of the step. CalculiX ends an increment on each point that output asks for."""
    card = _named(request, "TIMEPOINTS", named)
    times = _flat(card)
    if "GENERATE" in card.options:
        runs = card.numbers(3, 3)
        if (runs[:, 2] <= 0).any() or (np.ptp(runs[:, :2], axis=1) / runs[:, 2]).sum() > 1e5:
            raise _too_fine(card)
        times = np.concatenate([runs[:, 1], *(np.arange(*run) for run in runs)])
    return times - start * (card.choice("TIME") == "TOTALTIME")
