"""Time `romnet solve` beside CalculiX and code_aster: python benchmarks/full_solver.py --help

A peer that is not on the PATH is left out. Peak memory needs Linux or macOS.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from solver_cases import Case, plate, spinning_disk, tiled_plate

import romnet
from romnet.formats.frd import read_frd

CASES = ["small", "paper", "hex", "large"]
# A child starts with its parent's peak memory, so a small process stands between the two.
MEASURE = """import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def measured(command: list[str], folder: Path) -> tuple[float, float]:
    """Wall time in seconds, and peak memory in GB."""
    run = subprocess.run(
        [sys.executable, "-c", MEASURE, *command], cwd=folder, capture_output=True, text=True
    )
    if run.returncode or "*ERROR" in run.stderr:
        sys.exit(f"{' '.join(command)} failed:\n{run.stderr[-3000:]}")
    seconds, memory = map(float, run.stdout.split())
    return seconds, memory * (1 if sys.platform == "darwin" else 1024) / 1e9


def agreement(case: Case, folder: Path, found: romnet.Results) -> str:
    """Relative L2 distances from CalculiX's answer."""
    pairs = {}
    if case.reference:
        stored, means = np.load(case.reference), found.plastic_strain.reshape(-1, 4).mean(axis=1)
        pairs["displacement"] = found.displacement[0], stored["displacement"]
        pairs["element plastic strain"] = means, stored["element_plastic_strain"]
    elif (folder / "job.frd").exists():
        last = read_frd(folder / "job.frd", ["DISP"]).blocks[-1]
        pairs["displacement"] = found.displacement[0, last.node_ids - 1], last.values[:, :3]
    gaps = {name: np.linalg.norm(a - b) / np.linalg.norm(b) for name, (a, b) in pairs.items()}
    return ", ".join(f"{name} {gap:.1e}" for name, gap in gaps.items()) or "not compared"


def run(name: str, case: Case, folder: Path, skipped: list[str], repeats: int) -> None:
    study = romnet.Study.load(case.study)
    fields = np.load(case.temperatures) if case.temperatures else None
    alone = np.inf
    for _ in range(repeats):
        start = time.perf_counter()
        found = romnet.solve(study, fields)
        alone = min(alone, time.perf_counter() - start)
    flowed = np.average(found.plastic_strain[0] > 0, weights=found.point_weight)
    print(
        f"{name}: {found.displacement.size:,} unknowns, {flowed:.0%} of the volume yields, "
        f"largest plastic strain {found.plastic_strain.max():.3f}"
    )
    inputs = [str(path) for path in (case.study, case.temperatures) if path]
    command = [sys.executable, "-m", "romnet", "solve", *inputs, "-o", "out.npz"]
    whole, memory = min(measured(command, folder) for _ in range(repeats))
    print(
        f"  romnet     {whole:8.2f} s {memory:6.2f} GB   the solve alone {alone:.2f} s", flush=True
    )
    for peer, command in case.peers.items():
        if peer not in skipped and shutil.which(command[0]):
            seconds, memory = measured(command, folder)
            print(
                f"  {peer:10} {seconds:8.2f} s {memory:6.2f} GB   {seconds / whole:.1f} times "
                f"romnet's process, {seconds / alone:.1f} times its solve",
                flush=True,
            )
    print(f"  against CalculiX: {agreement(case, folder, found)}", flush=True)


def main() -> None:
    peers = ["CalculiX", "code_aster"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--skip", nargs="+", choices=peers, default=[], help="peers not to run")
    parser.add_argument("--no-peers", dest="skip", action="store_const", const=peers)
    parser.add_argument("--repeats", type=int, default=2, help="romnet's time is the best of these")
    parser.add_argument("--tiny", action="store_true", help="shrink hex and large, for a trial")
    parser.add_argument(
        "--plate",
        type=Path,
        default=Path(__file__).resolve().parents[2] / "shared" / "plate",
        help="the folder of the plate's meshes, reference fields and peers' inputs",
    )
    options = parser.parse_args()
    inputs, tiny = options.plate.resolve(), options.tiny
    if options.cases != ["hex"] and not inputs.is_dir():
        parser.error(f"{inputs} is missing. Give --plate, or --cases hex, which needs no file.")
    if threads := os.environ.get("OMP_NUM_THREADS"):
        print(f"Threads: {threads}")
    else:
        parser.error("Set OMP_NUM_THREADS, so that every solver takes the same number of cores.")
    builders = {
        "small": lambda folder: plate(folder, inputs, "small"),
        "paper": lambda folder: plate(folder, inputs, "paper"),
        "hex": lambda folder: spinning_disk(folder, (6, 6, 2) if tiny else (24, 21, 4)),
        "large": lambda folder: (
            tiled_plate(folder, inputs, "small", 2, 2)
            if tiny
            else tiled_plate(folder, inputs, "paper", 5, 2)
        ),
    }
    for name in options.cases:
        with tempfile.TemporaryDirectory() as folder:
            run(name, builders[name](Path(folder)), Path(folder), options.skip, options.repeats)


if __name__ == "__main__":
    main()
