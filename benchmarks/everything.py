"""Time each command and Python call beside its peer or its floor, on the pipe bend of bend.py.

    python benchmarks/everything.py [--no-peers]
    python benchmarks/everything.py --work FOLDER --sizes large --rows "predict .csv" report
    python benchmarks/everything.py --sizes toy        (a trial)

A kept --work folder holds the models, so that any row can be timed again without training.
A time is the best of the runs that fit in 1.5 s, and of --repeats at least. Training and the peer
run once, and training only as a command. Python calls get a study's path, and a loaded model.

A floor adds up the following, at rates that are measured first:
  every row    its input files read from the cache, and its output written and synced
  a command    the start of Python with the libraries named, and the reading of any model
  sample       the product of amplitudes and modes, but not the making of the modes
  solve        without a peer: one strain and one force from each point's gradients, each step
  predict      the local models' products as training counted them, each step's displacement from
               the modes and strain from the gradients, and one pass over the modes in memory;
               no material law and no fallback
  train, validate, uq, check_physics
               their predictions, and their full solves at romnet's own rate with all cores busy,
               which the solve rows judge. Training starts some solves from a guess, and its floor
               leaves out all fitting, so that one is rough.
  figures      one copy of their JSON in memory
No floor counts parsing or formatting. Peak memory needs Linux or macOS.
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np
from bend import SMALL, TOY, Bend
from full_solver import measured

import romnet
from romnet.compute import threads

SIZES = {"toy": TOY, "small": SMALL, "large": Bend((4, 18, 32))}
MESH, STUDY, MODEL, STAGES = "bend.vtu", "bend.toml", "bend.romnet", "bend.romnet.work"
STUDY_FILES = (STUDY, MESH, "steel.csv", "mean.npy")
BATCH, FEW, DRAWS, PAIRED = 256, 8, 1000, 12
STARTS = {
    "Python": "sys",
    "NumPy": "numpy",
    "Pydantic": "numpy, pydantic.main",
    "Numba": "numpy, pydantic.main, scipy.linalg, scipy.sparse, numba",
    "HDF5": "numpy, pydantic.main, scipy.linalg, scipy.sparse, numba, h5py",
    "Plotly": "numpy, pydantic.main, scipy.linalg, scipy.sparse, numba, h5py, plotly.graph_objects",
    "PyTorch": "numpy, pydantic.main, scipy.linalg, scipy.sparse, numba, h5py, torch",
}


def clocked(call: Callable[[], object]) -> tuple[float, None]:
    """As `measured`, but in this process, and so without a peak memory."""
    start = time.perf_counter()
    call()
    return time.perf_counter() - start, None


def best(run: Callable[[], tuple], repeats: int = 1, clear: str = "") -> tuple:
    """The quickest of several runs, before each of which the output `clear` is removed."""
    found = []
    while len(found) < repeats or (sum(each[0] for each in found) < 1.5 and len(found) < 5):
        if clear:
            shutil.rmtree(clear) if Path(clear).is_dir() else Path(clear).unlink(missing_ok=True)
        found.append(run())
    return min(found)


def size_of(pattern: str) -> int:
    paths = (inner for path in Path().glob(pattern) for inner in (path, *path.rglob("*")))
    return sum(path.stat().st_size for path in paths if path.is_file())


@cache
def start_of(libraries: str) -> float:
    code = f"import gc, os; gc.disable(); import {STARTS[libraries]}; os._exit(0)"
    return best(partial(measured, [sys.executable, "-c", code], Path()), 2)[0]


def machine_rates() -> dict[str, float]:
    """Bytes or operations a second, with a file in the current folder."""
    source, target = np.random.default_rng(0).random((2, 2**24))
    matrix, path = np.ones((2048, 2048), np.float32), Path("rate.bin")

    def write() -> None:
        with path.open("wb", buffering=0) as file:
            file.write(source)
            os.fsync(file.fileno())

    def read() -> None:
        with path.open("rb", buffering=0) as file:
            file.readinto(target)

    jobs = {
        "copy": (source.nbytes, lambda: np.copyto(target, source)),
        "write": (source.nbytes, write),
        "read": (source.nbytes, read),
        "product": (2 * len(matrix) ** 3, lambda: matrix @ matrix),
    }
    rates = {name: work / best(partial(clocked, job))[0] for name, (work, job) in jobs.items()}
    path.unlink()
    return rates


class Part:
    """The bend in the current folder, and the least seconds that work on it can take."""

    def __init__(self, bend: Bend, rates: dict[str, float]) -> None:
        self.bend, self.rates = bend, rates
        self.study = romnet.Study.load(bend.write(Path()))
        self.fields, self.mean = self.study.sample(BATCH), romnet.solve(self.study)
        for count in 1, FEW, BATCH:
            np.save(f"fields-{count}.npy", self.fields[:count])

    @cached_property
    def model(self) -> "romnet.Model":
        return romnet.load(MODEL) if Path(MODEL).exists() else romnet.train(STUDY, output=MODEL)

    @cached_property
    def full_solve(self) -> float:
        physics, fields = self.model.physics, self.fields[: 2 * threads.available()]
        physics.prepare()
        seconds, _ = clocked(lambda: list(threads.stream(physics.solve, fields, len(fields))))
        return seconds / len(fields)

    def strains(self) -> float:
        """Of all steps: nine gradients at each point, from 20 nodes."""
        return 2 * 9 * 20 * self.mean.point_weight.size * self.bend.steps / self.rates["product"]

    def draws(self, count: int) -> float:
        return 2 * count * self.bend.modes * self.fields.shape[1] / self.rates["product"]

    def predictions(self, count: int) -> float:
        modes, (local,) = self.model.net.space.modes, self.model.record.operations.values()
        each = (local + 2 * self.bend.steps * modes.size) / self.rates["product"] + self.strains()
        return count * each + modes.nbytes / self.rates["copy"]


@dataclass(frozen=True)
class Row:
    name: str
    command: str = ""  # without its -o
    start: str = ""  # a key of STARTS
    call: Callable[..., object] | None = None  # gets `output=`, if there is one
    output: str = ""
    reads: tuple[str, ...] = ()
    work: Callable[[], float] = lambda: 0.0  # the floor's seconds beyond files and start


def rows(part: Part) -> list[Row]:
    """Those that need a model come after "train"."""

    def of_model(name, *arguments, **options):
        return lambda **output: getattr(romnet, name)(part.model, *arguments, **options, **output)

    def predict(name, count, suffix):
        fields, work = f"fields-{count}.npy", partial(part.predictions, count)
        command, call = f"predict {MODEL} {fields}", of_model("predict", fields)
        return Row(name, command, "HDF5", call, f"out{suffix}", (fields,), work)

    def of_study(name, start, output, work=lambda: 0.0):
        call = partial(getattr(romnet, name), STUDY)
        return Row(name, f"{name} {STUDY}", start, call, output, STUDY_FILES, work)

    def drawn_figures():
        text = "".join(figure.to_json() for figure in romnet.figures(part.model).values())
        return len(text) / part.rates["copy"]

    return [
        Row("help", "--help", "Python"),
        Row("inspect mesh", f"inspect {MESH}", "NumPy", partial(romnet.inspect, MESH), "", (MESH,)),
        Row("init", f"init {MESH}", "NumPy", partial(romnet.init, MESH), "out.toml", (MESH,)),
        of_study("inspect", "Pydantic", ""),
        Row("Study.load", call=partial(romnet.Study.load, STUDY), reads=STUDY_FILES),
        of_study("export", "Pydantic", "out.inp"),
        Row(
            "sample",
            f"sample {STUDY} -n {DRAWS}",
            "Numba",
            partial(romnet.sample, STUDY, DRAWS),
            "out.npy",
            STUDY_FILES,
            partial(part.draws, DRAWS),
        ),
        Row(
            "Study.sample",
            call=partial(part.study.sample, DRAWS),
            work=lambda: part.draws(DRAWS) + DRAWS * part.fields[0].nbytes / part.rates["copy"],
        ),
        of_study("solve", "Numba", "out.npz", lambda: 2 * part.strains()),
        Row(
            "train",
            f"train {STUDY}",
            "PyTorch",
            output=MODEL,
            reads=STUDY_FILES,
            work=lambda: part.model.record.full_solves * part.full_solve,
        ),
        Row(
            "train resumed",
            f"train {STUDY} --work {STAGES}",
            "HDF5",
            partial(romnet.train, STUDY, work=STAGES),
            "out.romnet",
            (*STUDY_FILES, MODEL),  # as the least that the stored stages must give
        ),
        Row("load", call=partial(romnet.load, MODEL), reads=(MODEL,)),
        Row("save", call=lambda output: part.model.save(output), output="out.romnet"),
        Row(
            "inspect model",
            f"inspect {MODEL}",
            "HDF5",
            partial(romnet.inspect, MODEL),
            "",
            (MODEL,),
        ),
        predict("predict one", 1, ".npz"),
        Row(
            "predict in memory",
            call=of_model("predict", part.fields),
            work=partial(part.predictions, BATCH),
        ),
        *(predict(f"predict {suffix}", BATCH, suffix) for suffix in (".npz", ".csv", ".xdmf")),
        predict("predict .vtu", FEW, ".vtu"),
        Row(
            "validate",
            f"validate {MODEL} -n {FEW}",
            "HDF5",
            of_model("validate", n=FEW),
            work=lambda: part.predictions(FEW) + FEW * part.full_solve,
        ),
        Row(
            "uq",
            f"uq {MODEL} -n {DRAWS} --paired {PAIRED}",
            "Plotly",
            of_model("uq", n=DRAWS, paired=PAIRED),
            "out-uq",
            work=lambda: part.draws(DRAWS) + part.predictions(DRAWS) + PAIRED * part.full_solve,
        ),
        Row("report", f"report {MODEL}", "Plotly", of_model("report"), "out.html"),
        Row("figures", call=of_model("figures"), work=drawn_figures),
        Row(
            "check_physics",
            call=lambda: romnet.check_physics(part.model.physics, part.fields[:3]),
            work=lambda: 4 * part.full_solve,
        ),
    ]


def time_row(row: Row, part: Part, peers: bool, repeats: int) -> None:
    def show(how: str, found: tuple, reads: tuple[str, ...], start: str = "") -> None:
        (seconds, memory), rates = found, part.rates
        written = size_of(f"{row.output}*") if row.output else 0  # with .xdmf.h5 or .work
        floor = sum(map(size_of, reads)) / rates["read"] + written / rates["write"] + row.work()
        bar = peer or floor + (start_of(start) if start else 0)
        against = "CalculiX" if peer else f"floor, with {start}" if start else "floor"
        print(
            f"| {row.name} | {how} | {seconds:.3g} | {f'{memory:.2f}' if memory else ''} "
            f"| {against} | {bar:.3g} | {seconds / bar:,.{2 if seconds < 10 * bar else 0}f} |",
            flush=True,
        )

    peer = None
    if row.name == "solve" and peers and shutil.which("ccx"):
        romnet.export(STUDY, output="job.inp")
        peer, _ = measured(["ccx", "job"], Path())
    if row.name == "train":
        shutil.rmtree(STAGES, ignore_errors=True)
        with tempfile.TemporaryDirectory() as folder:  # compiles the kernels
            romnet.train(TOY.write(Path(folder)))
    if row.command:
        words = row.command.split() + (["-o", row.output] if row.output else [])
        run = partial(measured, [sys.executable, "-m", "romnet", *words], Path())
        found = run() if row.name == "train" else best(run, repeats, row.output)
        show("command", found, tuple({*row.reads, *{MODEL} & {*row.command.split()}}), row.start)
    if row.call:
        call = partial(row.call, output=row.output) if row.output else row.call
        show("Python", best(partial(clocked, call), repeats, row.output), row.reads)


def run(size: str, options: argparse.Namespace, rates: dict[str, float]) -> None:
    part = Part(SIZES[size], rates)
    every, mean = {row.name: row for row in rows(part)}, part.mean
    if unknown := set(options.rows) - set(every):
        sys.exit(f"No row is named {unknown.pop()!r}. Choose from: {', '.join(every)}.")
    print(
        f"\n{size}: {mean.displacement.size:,} unknowns, {part.bend.steps} steps, "
        f"{np.average(mean.plastic_strain[0] > 0, weights=mean.point_weight):.0%} of the volume "
        f"yields. Fields: {BATCH} in a batch, {FEW} for .vtu and validate, {DRAWS:,} for sample "
        f"and uq.\n\n| Job | As | Seconds | Peak GB | Against | Its seconds | Ratio |\n"
        + "|---" * 7
        + "|"
    )
    model, trained = None, list(every).index("train")
    for index, row in enumerate(every.values()):
        if row.name in options.rows or not options.rows:
            model = part.model if index > trained else None  # made now, so that it is not timed
            time_row(row, part, options.peers, options.repeats)
    if model:
        print(
            f"\nThe model has {len(model.net.space.modes)} modes and an error of "
            f"{model.record.validation.mean_error:.1%}, from {model.record.full_solves} full "
            f"solves. Of the batch, {model.predict(part.fields).fell_back.sum()} fields fall back."
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=["small", "large"])
    parser.add_argument("--rows", nargs="+", default=[], help="names from the Job column")
    parser.add_argument("--work", type=Path, help="a folder to keep, with the models")
    parser.add_argument("--repeats", type=int, default=1, help="give 2 if a kernel may compile")
    parser.add_argument("--no-peers", dest="peers", action="store_false")
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = str(threads.available())  # for CalculiX
    with tempfile.TemporaryDirectory() as scratch:
        work = (options.work or Path(scratch)).resolve()
        for size in options.sizes:
            (work / size).mkdir(parents=True, exist_ok=True)
        with chdir(work):
            rates = machine_rates()
        listed = ", ".join(f"{name} {rate / 1e9:.3g}" for name, rate in rates.items())
        print(f"Threads: {threads.available()}. Billions of bytes or operations a second: {listed}")
        for size in options.sizes:
            with chdir(work / size):
                run(size, options, rates)


if __name__ == "__main__":
    main()
