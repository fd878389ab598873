"""Checks of the options that several calls share."""

from romnet.errors import InputError

# A full solve of a small part takes a second or so: this many take a day on one core.
MOST_FULL_SOLVES = 100_000


def check_unit(unit: str | None, fields: object) -> None:
    if unit is not None and fields is None:
        raise InputError(
            f"--unit {unit} is the unit of the fields, and none are given. Leave it out: a study "
            "states its own, as temperature.unit."
        )
