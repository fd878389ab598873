"""Which PyTorch ./run asks for. Stand-ins play pip, romnet and the machine."""

import os
import shutil
import subprocess

import pytest
from manual.blocks import ROOT

pytestmark = pytest.mark.skipif(os.name != "posix", reason="./run is a shell script")


def requests(folder, system, gpu, pip_refuses):
    """What pip was asked to install, in order."""
    for name in "run", "constraints.txt", "pyproject.toml":
        shutil.copy(ROOT / name, folder)
    scripts = {
        "pip": f'echo "$*" >> {folder}/log; case "$*" in {pip_refuses}) exit 1 ;; esac',
        "romnet": "true",
        "uname": f"echo {system}",
        "nvidia-smi": "true" if gpu else "false",
    }
    (programs := folder / ".venv/bin").mkdir(parents=True)
    for name, text in scripts.items():
        (programs / name).write_text(f"#!/bin/sh\n{text}\n")
        (programs / name).chmod(0o755)
    environment = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"}
    for _ in range(2):  # the second run installs nothing
        subprocess.run([folder / "run", "demo"], env=environment, check=True)
    kinds = {"--index-url": "PyTorch's index", "+cpu": "pip's sources", "--editable": "romnet"}
    lines = (folder / "log").read_text().splitlines()
    return [next(kind for sign, kind in kinds.items() if sign in line) for line in lines]


@pytest.mark.parametrize(
    ("system", "gpu", "pip_refuses", "expected"),
    [
        ("Linux", False, "nothing", ["pip's sources", "romnet"]),
        ("Linux", False, "*+cpu", ["pip's sources", "PyTorch's index", "romnet"]),
        ("Linux", False, "*+cpu*", ["pip's sources", "PyTorch's index", "romnet"]),
        ("Linux", True, "nothing", ["romnet"]),
        ("Darwin", False, "nothing", ["romnet"]),
    ],
)
def test_linux_without_a_gpu_asks_for_the_cpu_build(tmp_path, system, gpu, pip_refuses, expected):
    assert requests(tmp_path, system, gpu, pip_refuses) == expected
