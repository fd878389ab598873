"""A run's folder: one run at a time, work to resume from, and outputs that arrive together."""

import errno
import pickle
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import FunctionType

import cloudpickle
from filelock import FileLock, Timeout

from romnet.errors import InputError
from romnet.formats import origins
from romnet.formats.atomic import check_room, check_writable, replacing_several
from romnet.storage import archive
from romnet.uncertainty.statistics import Moments
from romnet.uncertainty.tally import Sums, Tally

OUTPUTS = ("samples.csv", "fields.vtu", "worst.npy", "report.html", "summary.json")
_KINDS = [archive.Kind.mirroring(cls) for cls in (Tally, Sums, Moments)]
_WORK = ".romnet-uq"
_PAUSE_SECONDS = 10  # between checkpoints: the most that a kill loses
# What a field takes of samples.csv and the checkpoint at the least, and more for each quantity.
_FIELD_BYTES, _QUANTITY_BYTES = 40, 40
_ENOTSUPP = 524  # Linux's own, which Cray's file systems let out and Python does not name
# What file systems without locks answer, such as NFS without its lock daemon, or Lustre.
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL, _ENOTSUPP)


def identity(function: object) -> str:
    """Text that changes with a user's function: its code and the values that it refers to."""
    if isinstance(function, FunctionType):  # a copy cannot be pickled by its name alone
        code, defaults = function.__code__, (function.__defaults__, function.__kwdefaults__)
        function = FunctionType(code, function.__globals__, None, defaults, function.__closure__)
    try:
        return cloudpickle.dumps(function).hex()
    except (pickle.PicklingError, TypeError):
        return uuid.uuid4().hex  # nothing vouches for an earlier run


def check_fits(folder: Path, fields: int, quantities: int) -> None:
    size = int(fields) * (_FIELD_BYTES + quantities * _QUANTITY_BYTES)
    check_room(folder, size, "Take fewer fields")


@contextmanager
def held(folder: Path) -> Iterator[None]:
    """Make the folder and, where files can be locked, keep other runs out of it."""
    lock = folder / _WORK / "lock"
    with ExitStack() as stack:
        try:
            lock.parent.mkdir(parents=True, exist_ok=True)
            _lock(lock, stack)
        except Timeout:
            raise InputError(
                f"{folder} is in use by another run of uq. Wait for it, or choose another folder. "
                f"If there is no such run, delete {lock}."
            ) from None
        except OSError as error:
            raise InputError(
                f"{folder} cannot hold the outputs ({error.strerror}). Give a folder that can be "
                "written."
            ) from error
        for name in OUTPUTS:
            check_writable(folder / name)
        yield


def _lock(path: Path, stack: ExitStack) -> None:
    try:
        stack.enter_context(FileLock(path, timeout=0))
    except NotImplementedError:  # how filelock's older releases say it
        pass
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise


class Checkpoint:
    """The tally of the run that `key` names. Runs with other settings have other files."""

    def __init__(self, folder: Path, key: str) -> None:
        self.path = folder / _WORK / f"{key}.h5"
        try:
            self.tally: Tally = archive.read_archive(self.path, _KINDS)
        except archive.DamagedArchive:  # or absent: the work is done again
            self.tally = Tally()
        self._saved, self._time = self.tally, time.monotonic()

    def update(self, tally: Tally) -> None:
        self.tally = tally
        if time.monotonic() - self._time > _PAUSE_SECONDS:
            self.save()

    def save(self) -> None:
        if self.tally is not self._saved:
            archive.write_archive(self.path, self.tally, _KINDS, {})
            self._saved, self._time = self.tally, time.monotonic()


@contextmanager
def publishing(folder: Path, checkpoint: Checkpoint) -> Iterator[Path]:
    """Yield a folder to write the outputs in, then move them all. While they move there is no
    summary.json, so a folder with one holds the outputs of one run."""
    with replacing_several(folder, seal=OUTPUTS[-1]) as staging:
        yield staging
    for other in (folder / _WORK).glob("*.h5"):
        if other != checkpoint.path and not origins.read_as(other):
            other.unlink(missing_ok=True)
