"""The schema lists all that a model holds, under names that do not follow the code's."""

from dataclasses import make_dataclass

import numpy as np
import pytest

from romnet.storage.archive import DamagedArchive, Kind, read_archive, write_archive
from romnet.storage.model_file import kinds


@pytest.mark.parametrize("kind", kinds(), ids=lambda kind: kind.name)
def test_no_attribute_of_a_stored_class_is_left_out(kind):
    assert set(kind.attributes.values()) == set(Kind.mirroring(kind.cls).attributes)


def test_a_file_outlives_the_renaming_of_a_class_and_of_an_attribute(tmp_path):
    old, new = make_dataclass("Old", ["defect"]), make_dataclass("New", ["mean_residual"])
    one = old(np.arange(3.0))
    write_archive(tmp_path / "a.h5", [one, one], [Kind("model", old, {"r": "defect"})], {})

    first, second = read_archive(tmp_path / "a.h5", [Kind("model", new, {"r": "mean_residual"})])

    assert first is second
    assert first.mean_residual.tolist() == [0, 1, 2]


@pytest.mark.parametrize("kind", [Kind("other", dict, {"r": "r"}), Kind("model", dict, {"s": "s"})])
def test_a_kind_or_a_key_that_the_schema_lacks_is_refused(tmp_path, kind):
    stored = make_dataclass("Stored", ["r"])
    write_archive(tmp_path / "a.h5", stored(1), [Kind.mirroring(stored, "model")], {})

    with pytest.raises(DamagedArchive):
        read_archive(tmp_path / "a.h5", [kind])
