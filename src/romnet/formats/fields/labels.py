"""What the name of a column or an array says: its quantity, its unit and its time."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from fnmatch import fnmatchcase

from romnet.errors import InputError
from romnet.formats.units import temperature_unit, units_in_prose

# Patterns for whole names, in lower case and without spaces or punctuation.
NODE = r"(node|nodes|grid|point)(id|ids|no|nr|num|number|numbers|label|labels)?|n?ids?|labels?"
TIME = r"(physical|solution|flow|total)?times?(values?)?(s|sec)?|zeit"
_WORD = r"(nd)?temp(s|[eé]ratur(es?|as?|en)?)?"
_TEMPERATURE = rf"fields?|t|nt|nt11|ntnt11|twall|(wall|static|nodal|metal|solid)?({_WORD})"
_NEUTRAL = (
    r"(|arr(ay)?|data(set)?|val(ue)?s?|f|fields?|scalars?|results?|sol(ution)?|theta|θ|col(umn)?"
    r"|(load)?cases?|runs?|samples?|frames?|steps?|snapshots?|inputs?|thermal|mean|initial|hot|cold"
    r"|std|stdev|deviation|scatter|sim(ulation)?s?|lc|var)+"
)
# Patterns for single words: derived quantities, other temperatures, endings of T as in Tmax, and
# other quantities.
_DERIVED = r"grad(ient)?s?|flux|rate|errors?|residuals?|coeff?(icient)?s?|dot|dx|dy|dz"
_NOT_THE_METAL = (
    r"total|adjacent|adiabatic|bulk|ref(erence)?|ambient|gas|fluid|air|sink|film|coolant|inlet"
    r"|diff(erence)?|delta|d|rise|melting|tot|amb|inf"
)
_AFTER_T = r"max|min|mean|avg?|ave|[swm]|surf(ace)?|wall|blade|part|node|nodal|met(al)?|solid|hot"
_QUANTITY = (
    r"press?(ure)?s?|druck|pression|vel(ocity|ocities)?|speed|mach|stress(es)?|mises|strains?|peeq"
    r"|disp(l|lacements?)?|deformation|forces?|density|rho|viscosity|energy|enthalpy|entropy|htc"
    r"|damage|area|volume|potential|voltage|power|conductivity|fraction|humidity|yplus|vorticity"
    r"|distance|thickness|concentration"
)
# Parts of words that hint at another quantity, without proving one.
_HINT = re.compile(
    r"press|stress|strain|flux|heat|shear|veloc|displ|turbul|mass|flow|modul|coord|normal|magnitude"
    r"|moment|torque|react|tract|accel|radi|rotat|current|curv|life|factor|ratio|number|index|time"
    r"|angle|length|height|depth|width|weight|level|phase|material|zone|region|mask|flag|nusselt"
    r"|alpha|beta|gamma|epsilon|kappa|lambda|sigma|omega|ity\b|[ae]nce\b|[α-ω]"  # noqa: RUF001
    r"|druck|spannung|dehnung|verschieb|geschw|dichte|contrainte|vitesse|presi[oó]n|давлен|压|圧"
)
# In a title, these describe the part or the run and not the values.
_SETTING = re.compile(
    r"(high|low|intermediate)[ _-]pressure|pressure[ _-]side|(full|part)[ _-](power|speed)"
    r"|\bfor .*",
    re.IGNORECASE,
)
_FOREIGN_UNIT = re.compile(
    r"[kmgµμ]?(pa|bar|psi|si|atm|n|w|j|v|g|m|s|hz)|mk|cm|in|min|h|%|.*\^.*"
    r"|(?!.*/ ?(?!deg|sec|mol|min|rad)[a-z]{3})\S+ ?/ ?\S.*",  # but not `Step-1/Frame 3`
    re.IGNORECASE,
)

_SECONDS = {"ms": 1e-3, "s": 1.0, "sec": 1.0, "min": 60.0, "h": 3600.0, "hr": 3600.0}
_NUMBER = r"(\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?)[ _]*"
_TIME_UNIT = f"({'|'.join(_SECONDS)})(?![a-zA-Z])"
_TIME_IN_NAME = re.compile(
    rf"(?<![a-zA-Z])(?:t[ _]*=|[Tt]ime[ _]*[=:]?)[ _]*{_NUMBER}(?:[\[(]?{_TIME_UNIT})?"
    rf"|(?<![\d.]){_NUMBER}{_TIME_UNIT}"
)
_BRACKETS = re.compile(r"[\[({]([^\[\](){}]*)[\])}]?")


class Kind(IntEnum):
    """How surely a name means the part's temperature. Lower is surer."""

    TEMPERATURE = 0  # T, Temperature, NT11
    QUALIFIED = 1  # T_metal, T2, Blade temperature
    IN_DEGREES = 2  # take-off [K]
    NEUTRAL = 3  # values, run3
    CAPTION = 4  # cruise: it counts if the file holds nothing else
    UNKNOWN = 5  # p, S11, Gas temperature: the user must choose it
    OTHER = 6  # pressure, q [W/m2]


@dataclass(frozen=True, eq=False)
class Label:
    text: str  # as written
    name: str  # less its brackets and its time
    kind: Kind
    unit: str | None  # of temperature
    letter: str  # a last letter that may be a unit, as in run_K
    time: float | None
    seconds: float  # the seconds in its unit of time; 1 if it states none


def label(text: str, unit: str = "") -> Label:
    """Read a name. `unit` is what the file states apart from it, as in an attribute."""
    rest, time = text[:200], None
    notes = [unit.strip()] if unit.strip() else []
    seconds = next((_SECONDS[n] for n in [*notes, *_inside(rest)] if n in _SECONDS), 1.0)
    if timed := _TIME_IN_NAME.search(rest):
        time = float((timed[1] or timed[3]).replace(",", "."))
        seconds = _SECONDS.get(timed[2] or timed[4], 1.0)
        rest = re.sub(r"\bat *$", "", rest[: timed.start()]) + rest[timed.end() :]
    rest = re.sub(r"\[([XYZ])\]", r" \1", rest.partition("@")[0])  # STAR-CCM+'s Position[X]
    notes += _inside(rest)
    name = _BRACKETS.sub("", rest).strip(" _,;:])")
    words = _words(name)
    units = {temperature_unit(note) for note in notes} | units_in_prose([*notes, _spaced(name)])
    last = words[-1] if len(words) > 1 and temperature_unit(words[-1]) else ""
    if not last and (glued := re.fullmatch(rf"(T(?=[CKF])|(?i:{_WORD}))[CKFckf]", name)):
        words, last = [glued[1], name[-1]], name[-1]
    if words and (glued := re.fullmatch(f"T({_AFTER_T}|{_NOT_THE_METAL})", words[0])):
        words = ["T", glued[1], *words[1:]]
    if last:
        words = [word for word in words[:-1] if word.lower() not in ("in", "deg", "degrees")]
    foreign = any(_FOREIGN_UNIT.fullmatch(n) and not temperature_unit(n) for n in notes)
    kind = Kind.OTHER if foreign else _kind(name, words, bool(units - {None}))
    if kind == Kind.CAPTION and notes:  # which may be a unit that romnet does not know
        kind = Kind.UNKNOWN
    if last and kind <= Kind.QUALIFIED and not units - {None}:
        units.add(temperature_unit(last))
    if len(units := units - {None}) > 1 and kind != Kind.OTHER:
        raise InputError(f"{text!r} states two units of temperature. Keep the true one.")
    return Label(text, name, kind, units.pop() if units else None, last, time, seconds)


def _inside(text: str) -> list[str]:
    return [note.strip() for note in _BRACKETS.findall(text)]


def _spaced(name: str) -> str:
    """The words of a name that may spell out a unit, with spaces between them."""
    return " ".join(re.findall(r"[°º˚\ufffd] ?\w|[℃℉]|[^\W_]{3,}(?:[ _][CKF]\b)?", name))


def _words(name: str) -> list[str]:
    return re.findall(r"\d+|[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))


def _kind(name: str, words: list[str], in_degrees: bool) -> Kind:
    def has(pattern: str) -> bool:
        return any(re.fullmatch(pattern, word.lower()) for word in words)

    leaf = words[len(_words(name.rpartition("/")[0])) :] or words  # of a path in HDF5
    if re.fullmatch(_TEMPERATURE, "".join(leaf).lower()) and not has("grad(ient)?"):
        return Kind.TEMPERATURE
    if has(_DERIVED):
        return Kind.OTHER
    begins = bool(leaf) and re.fullmatch("n?t|tmetal|tsolid|bftemp", leaf[0].lower())
    if has(_WORD) or begins or ("T" in words and not has(_QUANTITY)):
        return Kind.UNKNOWN if has(_NOT_THE_METAL) else Kind.QUALIFIED
    if in_degrees:
        return Kind.UNKNOWN if has(f"{_NOT_THE_METAL}|{_QUANTITY}") else Kind.IN_DEGREES
    if has(_QUANTITY):
        return Kind.OTHER
    neutral = re.fullmatch(_NEUTRAL, "".join(w for w in leaf[:4] if not w.isdigit()).lower())
    if neutral:
        return Kind.NEUTRAL
    symbol = all(len(word) < 4 and word.isascii() for word in leaf if not word.isdigit())
    code = len(leaf[0]) == 1 or name.isupper()  # as S_Principal and CSLIP1
    doubtful = symbol or code or has(_NOT_THE_METAL) or _HINT.search(" ".join(words).lower())
    return Kind.UNKNOWN if doubtful else Kind.CAPTION


def named(pattern: str, labels: Iterable[Label]) -> list[Label]:
    """Those whose whole name matches, whatever its case, punctuation, HDF5 group or region."""
    noise = r"^.*(/|: )|[\W_]"
    return [one for one in labels if re.fullmatch(pattern, re.sub(noise, "", one.name.lower()))]


def only_named(pattern: str, labels: Iterable[Label]) -> Label | None:
    """The one that holds the node numbers or a coordinate, if there is one."""
    if len(found := named(pattern, labels)) > 1:
        first, second = found[0].text, found[1].text
        raise InputError(f"{first!r} and {second!r} both place the values. Keep one of them.")
    return found[0] if found else None


def choose(
    labels: Sequence[Label], wanted: str | None, what: str, *, numbered: bool = False
) -> list[Label]:
    """Those that the user asked for, or else the ones that can only be the temperature.

    Names that differ only in their time go together. With `numbered`, so do T1, T2...
    """
    if not labels:
        raise InputError(f"no {what} holds temperatures. Save one with a value for each point.")
    if wanted is not None:
        labels = _asked_for(labels, wanted, what)
    if not (possible := [one for one in labels if one.kind != Kind.OTHER]):
        raise InputError(
            f"no {what} is a temperature: by name or unit, {_listed(labels)} must be something "
            "else. Export the temperature, under a name such as T."
        )
    if wanted is not None:
        return possible
    best = min(one.kind for one in possible)
    chosen = [one for one in possible if one.kind == best or best >= Kind.NEUTRAL]
    series = numbered or len({one.time for one in chosen} - {None}) == len(chosen)
    alike = len({re.sub(r"\d+", "#", one.name.lower()) for one in chosen}) == 1
    if len(chosen) > 1 and not (series and alike):
        raise InputError(
            f"several {what}s could be the temperature: {_listed(chosen)}. Name one after the "
            f"file, as in FILE:{chosen[0].name}, or several with a wildcard, as in FILE:*."
        )
    if best == Kind.UNKNOWN or (best == Kind.CAPTION and len(chosen) < len(labels)):
        raise InputError(
            f"no {what} is named as the part's temperature. If {chosen[0].text!r} is it, say so "
            f"after the file, as in FILE:{'*' if chosen[1:] else chosen[0].name}, or name it T."
        )
    return chosen


def _asked_for(labels: Sequence[Label], wanted: str, what: str) -> list[Label]:
    found = [one for one in labels if wanted in (one.text, one.name)] or [
        one
        for one in labels
        if any(fnmatchcase(text.lower(), wanted.lower()) for text in (one.text, one.name))
    ]
    if not found:
        raise InputError(f"no {what} is named {wanted!r}. Choose among {_listed(labels)}.")
    return found


def common_unit(chosen: Sequence[Label], notes: Sequence[str] = ()) -> str | None:
    """The unit that the names state, or else the one in the file's titles and notes."""
    units = {one.unit for one in chosen}
    letter = chosen[0].letter
    if units == {None} and all(one.letter == letter for one in chosen) and not letter.islower():
        units = {temperature_unit(letter)}
    if None in units and (in_notes := units_in_prose(notes)):
        units = units - {None} | in_notes
    if len(units) > 1:
        raise InputError(
            f"the temperatures are in several units ({', '.join(sorted(map(str, units)))}). "
            "State the same one in the name of each, as in T [K]."
        )
    return units.pop()


def check_title(chosen: Sequence[Label], notes: Sequence[str]) -> None:
    """Refuse a column with a neutral name, such as `values`, under a title like `Pressure`."""
    if chosen[0].kind < Kind.NEUTRAL:
        return
    kinds = [label(_SETTING.sub("", note)).kind for note in notes]
    if Kind.OTHER in kinds and min(kinds) > Kind.IN_DEGREES:
        raise InputError(
            f"the title {notes[kinds.index(Kind.OTHER)][:60]!r} says that the values are no "
            "temperatures. If they are, name their column T."
        )


def _listed(labels: Sequence[Label]) -> str:
    return ", ".join(repr(one.text) for one in labels[:10]) + (", ..." if labels[10:] else "")
