"""A study's training run: its examples, and the keys under which its stages are stored."""

from collections.abc import Sequence
from pathlib import Path

from romnet.arrays import PathLike
from romnet.compute.workers import Workers
from romnet.method.progress import Progress
from romnet.method.training import Run, Store
from romnet.method.training.run import digest
from romnet.preparation.cases import Cases
from romnet.preparation.snapshots import Calculix, check_agreement, read_snapshots
from romnet.preparation.training_examples import drawn_examples, own_examples, with_snapshots
from romnet.solid.thermoplasticity import Thermoplasticity
from romnet.storage.work_folder import WorkFolder, fingerprint
from romnet.study import Study


def training_run(
    study: Study,
    physics: Thermoplasticity,
    own: Cases | None,
    snapshots: PathLike | Sequence[PathLike] | None,
    folder: Path,
    pool: Workers,
    progress: Progress,
) -> Run:
    """Full solves are kept by all that they depend on, and later stages by the run's key too."""
    problem, settings = study.problem, study.training
    solves = problem, type(physics).__name__, [repr(one) for one in physics.request.kept]
    store: Store = WorkFolder(folder / fingerprint(solves))
    if snapshots is not None:
        store = read_snapshots(physics, snapshots, store, settings.tolerance, progress)
        found, key = with_snapshots(study, physics, own, store)
    else:
        found, key = drawn_examples(study, physics) if own is None else own_examples(study, own)
    # Errors are relative, so only the ratios of the failure strains bear on training.
    strains = [m.failure_strain for m in problem.materials if m.failure_strain]
    ratios = [round(strain / max(strains), 9) for strain in strains] * (len(set(strains)) > 1)
    key = digest(key, ratios, settings.quantity)
    run = Run(physics, found, settings, store, pool, progress, key)
    if isinstance(physics, Calculix):  # find out now, not after hundreds of solves
        first = found.pool[found.validation[:1]]
        (solution,) = run.solutions(first, "First solve by CalculiX")
        check_agreement(physics, first[0], solution, settings.tolerance, "CalculiX's solve")
    return run
