"""No cache folder, a narrow console, and a file system without locks."""

import errno
import fcntl
import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from shell import furnish, python, run

import romnet

KERNEL = """
import numba.core.caching as caching
def refuse(*_):
    raise OSError(28, "No space left on device")
caching.{broken} = refuse
import kernel
print(kernel.twice(2))
"""


@pytest.fixture
def here(tiny_study, tmp_path, monkeypatch):
    furnish(tmp_path, tiny_study)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "broken",
    ["_CacheLocator.ensure_cache_path", "IndexDataCacheFile.save"],
    ids=["no folder", "a full folder"],
)
def test_kernels_run_without_a_cache(tmp_path, broken):
    (tmp_path / "kernel.py").write_text(
        "from romnet.compute.compiler import loops\n@loops\ndef twice(x):\n    return 2 * x"
    )
    script = KERNEL.format(broken=broken)

    done = subprocess.run(python(script), cwd=tmp_path, capture_output=True, text=True)

    assert done.stdout == "4\n", done.stderr


def test_a_kernel_is_compiled_again_when_a_file_that_it_inlines_changes(tmp_path):
    source = shutil.ignore_patterns("__pycache__")
    copy = shutil.copytree(Path(romnet.__file__).parent, tmp_path / "romnet", ignore=source)
    head = "from romnet.compute.compiler import inlined, kernel\n"
    (tmp_path / "outer.py").write_text(
        f"{head}from romnet.materials.mine import inner\n@kernel\ndef outer():\n    return inner()"
    )
    script = "from outer import outer; print(outer(), len(outer.stats.cache_hits))"

    def answer(value):
        (copy / "materials/mine.py").write_text(f"{head}@inlined\ndef inner():\n    return {value}")
        return subprocess.check_output(python(script), cwd=tmp_path, text=True).split()

    assert [answer(1), answer(1), answer(22)] == [["1", "0"], ["1", "1"], ["22", "0"]]


@pytest.mark.parametrize("encoding", ["ascii", "cp437", "cp1252"])
def test_a_narrow_console_shows_other_letters_as_escapes(here, monkeypatch, encoding):
    shutil.copy("bar.vtu", "łopatka.vtu")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding))

    assert run("init łopatka.vtu") == 0
    sys.stdout.seek(0)
    assert sys.stdout.read() == "Wrote \\u0142opatka.toml\n"


def test_a_name_that_is_no_unicode_can_be_an_output(here):
    name = os.fsdecode(b"pi\xe8ce.xdmf")

    romnet.solve("tiny.toml", output=name)

    assert b"pi\xe8ce.xdmf.h5:" in Path(name).read_bytes()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("number", [errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP])
def test_uq_runs_where_files_cannot_be_locked(here, monkeypatch, number):
    def refuse(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(fcntl, "flock", refuse)

    for _ in range(2):
        assert romnet.uq("m.romnet", n=4, paired=0, output="uq")["fields"] == 4
