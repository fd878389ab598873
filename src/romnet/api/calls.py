"""What every public call does around its work: it stops cleanly, and never overwrites an input."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from weakref import WeakKeyDictionary

from romnet.api.interrupts import Arguments, Value, interruptible
from romnet.errors import InputError
from romnet.fem.mesh import Mesh
from romnet.formats import origins
from romnet.study import Study

# A full solve of a small part takes a second or so: this many take a day on one core.
MOST_FULL_SOLVES = 100_000
# By the mesh, which the changed copies of a model and of its study share.
MODEL_FILES: WeakKeyDictionary[Mesh, Path] = WeakKeyDictionary()


def public_call(call: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
    """`formats.atomic` refuses to replace any file that the call has read."""
    return interruptible(origins.recording()(call))


def recall_files(study: Study, *, model_file: bool = True) -> None:
    """Count as inputs the files that a study was loaded from, however long ago.

    A call that writes a model leaves out the `model_file`: the new model holds the same study.
    """
    origins.recall(mesh := study.problem.mesh)
    if model_file and mesh in MODEL_FILES:
        origins.record(MODEL_FILES[mesh])


@contextmanager
def reading_for(*outputs: str | Path | None) -> Iterator[None]:
    """Around the reading of inputs: refuse an output among them before any work is spent.

    That comes before a reader's own complaint, since an earlier result in a folder of fields is
    no valid field.
    """

    def check() -> None:
        for output in outputs:
            if output is not None:
                origins.check_spared(Path(output))

    try:
        yield
    except InputError:
        check()
        raise
    check()


def check_unit(unit: str | None, fields: object) -> None:
    if unit is not None and fields is None:
        raise InputError(
            f"--unit {unit} is the unit of the fields, and none are given. Leave it out: a study "
            "states its own, as temperature.unit."
        )
