"""Text tables that thermal codes divide into sections."""

import re
from pathlib import Path

from romnet.errors import InputError

_CFD_POST = re.compile(r"\[(\w[\w ]*)\][\s,;]*")
_COMSOL = re.compile(r"% (Grid|Coordinates)[\s,;]*")


def data_lines(path: Path, lines: list[str]) -> list[str]:
    """The lines, with all but one header and the rows of CFD-Post's `[Data]` sections blanked."""
    if any(map(_COMSOL.fullmatch, lines[:30])):
        raise InputError(
            f"{path} is in COMSOL's grid or sectionwise format. Export it again with the data "
            "format Spreadsheet, or as .vtu."
        )
    if not any(line.lower().startswith("[data]") for line in lines[:1000]):
        return lines
    kept, section, header = [""] * len(lines), "", ""
    for index, line in enumerate(lines):
        if opening := _CFD_POST.fullmatch(line):
            section = opening[1].lower()
        elif section == "rows":
            kept[index] = line
        elif section == "data" and line.strip(" \t,;") and not line.startswith("#"):
            section = "rows"
            if not header:
                kept[index] = header = line
            elif line.split() != header.split():
                raise InputError(
                    f"{path}, line {index + 1}: this [Data] section has other columns than the "
                    "first. Export the same variables for every location."
                )
    return kept
