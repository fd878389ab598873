"""A folder of small inputs, and the command line."""

import shutil
import sys
from pathlib import Path

from romnet.cli import main

MODEL = Path(__file__).parent / "models/format-1.romnet"


def furnish(folder, study):
    for name in "tiny.toml", "bar.vtu", "steel.csv":
        shutil.copy(study.with_name(name), folder)
    shutil.copy(MODEL, folder / "m.romnet")


def run(line):
    return main(line.split())


def python(script):
    return [sys.executable, "-c", script]


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}
