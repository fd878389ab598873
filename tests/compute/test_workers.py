"""Functions for workers are defined inside the tests, so that they travel by value."""

import os
import signal
import socket
import threading
import uuid

import numpy as np
import pytest

import romnet
from romnet.compute.processes import as_workers, open_workers


def local_cluster(workers):
    distributed = pytest.importorskip("distributed")
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    )


@pytest.fixture(scope="module")
def scheduler():
    with local_cluster(2) as cluster:
        yield cluster


@pytest.fixture(scope="module", params=["processes", "dask"])
def workers(request):
    dask = request.param == "dask"
    address = request.getfixturevalue("scheduler").scheduler_address if dask else None
    with open_workers(None if dask else 2, address) as opened:
        yield opened


def test_shared_data_is_unpacked_once_in_each_worker(workers):
    class Stamped:
        def __reduce__(self):
            return uuid.uuid4, ()

    shared, found = Stamped(), []
    for _ in range(2):
        found += workers.map(lambda stamp, k: (k, os.getpid(), stamp), shared, range(20), 20)
    items, processes, stamps = zip(*found, strict=True)
    assert items == (*range(20), *range(20))
    assert os.getpid() not in processes and len(set(stamps)) == len(set(processes))


def test_items_are_taken_as_needed(workers):
    items = iter(range(10**6))
    assert next(workers.map(lambda shift, k: k + shift, 5, items, 10**6)) == 5
    assert next(items) < 10


@pytest.mark.parametrize("kind", [romnet.InputError, romnet.SolveError])
def test_errors_come_back_as_themselves(workers, kind):
    def fail(kind, item):
        raise kind(f"field {item} is bad")

    with pytest.raises(kind, match=r"^field 7 is bad$"):
        list(workers.map(fail, kind, [7], 1))


def test_what_cannot_travel_is_named(workers):
    with pytest.raises(romnet.InputError, match=r"cannot be sent.*lock"):
        list(workers.map(max, threading.Lock(), [1], 1))


def test_a_worker_that_dies_loses_nothing(workers, tmp_path):
    def square(marker, item):
        if item == 5 and not marker.exists():
            marker.touch()
            os._exit(1)
        return item**2

    found = list(workers.map(square, tmp_path / "died", range(12), 12))
    assert (tmp_path / "died").exists() and found == [k**2 for k in range(12)]


def test_workers_change_no_result(workers, tiny_model, tmp_path):
    options = {"n": 300, "paired": 12, "quantities": {"mean": lambda r: r.damage.mean(axis=1)}}
    alone = romnet.uq(tiny_model, output=tmp_path / "alone", **options)
    spread = romnet.uq(tiny_model, output=tmp_path / "spread", workers=workers, **options)
    assert alone["worst"][0]["index"] == spread["worst"][0]["index"]
    tables = [np.genfromtxt(path, delimiter=",") for path in tmp_path.glob("*/samples.csv")]
    np.testing.assert_allclose(*tables, rtol=1e-5)


def test_a_users_client_is_left_open_and_clean(scheduler, monkeypatch):
    monkeypatch.setattr(
        "romnet.compute.dask_cluster._PARCEL_BYTES", 2
    )  # as large data go, in parts
    with scheduler.get_client() as client:
        before = set(scheduler.scheduler.worker_plugins)
        with as_workers(client) as wrapped:
            assert list(wrapped.map(pow, 2, [3, 4], 2)) == [8, 16]
        assert set(scheduler.scheduler.worker_plugins) == before
        assert client.submit(abs, -1).result() == 1


def test_processes_keep_only_the_data_in_use_on_disk(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with as_workers(1) as pool:
        outer = pool.map(pow, 2, range(9), 9)
        assert next(outer) == 1
        for base in range(3, 7):
            assert list(pool.map(pow, base, [2], 1)) == [base**2]
        assert list(outer) == [2**k for k in range(1, 9)]
        assert len(list(tmp_path.glob("romnet-*/*"))) == 1


def test_work_that_kills_every_process_ends_in_a_message():
    with as_workers(1) as pool, pytest.raises(romnet.SolveError, match="died 3 times"):
        list(pool.map(lambda status, _: os._exit(status), 1, [0], 1))


def test_processes_leave_ctrl_c_to_their_parent():
    with as_workers(1) as pool:
        (blocked,) = pool.map(lambda *_: signal.pthread_sigmask(signal.SIG_BLOCK, ()), 1, [0], 1)

    assert {signal.SIGINT, signal.SIGHUP} <= blocked


def test_an_unreachable_scheduler_is_named(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("romnet.compute.dask_cluster._CONNECT_SECONDS", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(romnet.InputError, match=f"No Dask scheduler .*{address}"):
            open_workers(None, address).__enter__()


@pytest.mark.parametrize("arguments", [(2, "tcp://127.0.0.1:1"), (0, None), (1.5, None)])
def test_bad_choices_of_workers_are_refused(arguments):
    with pytest.raises(romnet.InputError, match="workers"):
        open_workers(*arguments)
