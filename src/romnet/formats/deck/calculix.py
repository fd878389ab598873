"""Full solves by CalculiX."""

import shutil
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from romnet.arrays import Floats
from romnet.compute import threads
from romnet.errors import InputError, SolveError
from romnet.fem.mesh import Mesh
from romnet.formats.deck.export.deck_writer import write_deck
from romnet.formats.frd import read_frd
from romnet.solid.problem import Problem

_WATCH_SECONDS = 0.2  # between checks of whether the task was cancelled


def run_calculix(problem: Problem, field: Floats | None = None) -> Floats:
    """Displacements, (steps, nodes, 3), on `problem.times`, to the six digits of an .frd file."""
    if (program := shutil.which("ccx")) is None:
        raise InputError("CalculiX is not installed: there is no ccx on the PATH.")
    with tempfile.TemporaryDirectory(prefix="romnet-") as folder:
        deck = Path(folder, "job.inp")
        write_deck(deck, replace(problem, mesh=_renumbered(problem.mesh)), field)
        run = _run([program, "job"], folder)
        if run.returncode or "*ERROR" in run.stdout:
            _, error, rest = run.stdout.partition("*ERROR")
            words = (rest[:400] if error else run.stdout[-400:] + run.stderr[-400:]).split()
            said = " ".join(words)
            raise SolveError(f"CalculiX failed with status {run.returncode}. {error}{said}")
        blocks = read_frd(deck.with_suffix(".frd"), ["DISP"]).blocks
    if len(blocks) != len(problem.times):
        raise SolveError(f"CalculiX wrote {len(blocks)} of {len(problem.times)} steps.")
    displacements = np.zeros((len(blocks), *problem.mesh.xyz.shape))
    for step, block in zip(displacements, blocks, strict=True):
        own = block.node_ids <= len(step)  # not the nodes added to make elements quadratic
        step[block.node_ids[own] - 1] = block.values[own, :3]
    return displacements


def _run(command: list[str], folder: str) -> subprocess.CompletedProcess[str]:
    """As `subprocess.run`, but the program also ends when its task is abandoned."""
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, cwd=folder, stdout=pipe, stderr=pipe, text=True, errors="replace"
    ) as process:
        try:
            while True:
                threads.check_wanted()
                with suppress(subprocess.TimeoutExpired):
                    said = process.communicate(timeout=_WATCH_SECONDS)
                    return subprocess.CompletedProcess(command, process.returncode, *said)
        finally:
            process.kill()


def _renumbered(mesh: Mesh) -> Mesh:
    """Numbered from 1 without gaps, since CalculiX allocates memory up to the highest number."""
    starts = np.cumsum([1, *(len(block.ids) for block in mesh.blocks)])
    blocks = [
        replace(block, ids=start + np.arange(len(block.ids)))
        for block, start in zip(mesh.blocks, starts, strict=False)
    ]
    return Mesh(np.arange(1, len(mesh.xyz) + 1), mesh.xyz, tuple(blocks))
