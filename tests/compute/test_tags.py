"""One kernel compiled for several tags, and loaded from Numba's cache."""

import json
import os
import subprocess
import sys

import pytest

from romnet.compute.tags import specialised, tag

SCRIPT = """
import json

from romnet.compute.lanes import inlined, kernel
from romnet.compute.tags import specialised, tag

chosen = []

@specialised
def apply(*classes):
    chosen.append(classes)
    return inlined((lambda x: 2 * x) if classes[-1] is int else (lambda x: x * x))

@kernel
def run(tag, x):
    return apply(tag, x) + 1

tags = [(int,), (float,), (float, int), (int, float)]
values = [run(tag(*classes), 5.0) for classes in tags]
hits = sum(run.stats.cache_hits.values())
print(json.dumps({"values": values, "chosen": len(set(chosen)), "hits": hits}))
"""


def test_each_tag_has_its_own_code_which_a_second_process_loads(tmp_path):
    (script := tmp_path / "tagged.py").write_text(SCRIPT)
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    first, second = (
        json.loads(subprocess.check_output([sys.executable, script], env=env)) for _ in range(2)
    )

    assert first == {"values": [11, 26, 11, 26], "chosen": 4, "hits": 0}
    assert second == {"values": [11, 26, 11, 26], "chosen": 0, "hits": 4}


def test_a_specialised_function_refuses_to_run_outside_a_kernel():
    @specialised
    def update(kind):
        return abs

    with pytest.raises(TypeError, match="update runs in kernels only"):
        update(tag(int), 1.0)
