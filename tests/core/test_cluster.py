"""On a scheduler and two worker processes that the tests start on loopback."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from functools import partial
from operator import call
from pathlib import Path

import numpy as np
import psutil
import pytest
from PIL import Image

from sparsecli.core import cluster, connection
from sparsecli.core.parallel import map_blocks, working
from sparsecli.core.source import ArraySource
from sparsecli.errors import SparsecliError, SparsecliWarning, warn


@pytest.fixture(scope="module")
def workers():
    """They run in the folder that the tests began in, and the commands do not."""
    started = connection.Connection("local", 2)
    started.slots()
    yield started._client
    started.close()


@pytest.fixture
def address(workers, monkeypatch):
    monkeypatch.setattr(cluster, "TRIP_SECONDS", 0)  # however brief, every map travels
    return workers.scheduler.address


def tasks_done(workers):
    return sum(workers.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_results_come_in_order_from_both_workers(address):
    with working(1, address):
        assert list(map_blocks(abs, (-number for number in range(500)))) == list(range(500))
        processes = set(map_blocks(call, [os.getpid] * 8))
    assert len(processes) == 2 and os.getpid() not in processes


def test_a_brief_map_and_a_closure_stay_here(workers):
    written = []
    with working(1, workers.scheduler.address):
        assert os.getpid() not in map_blocks(call, [os.getpid] * 4)
        assert set(map_blocks(call, [os.getpid] * 4)) == {os.getpid()}
        list(map_blocks(lambda number: written.append(number), range(5)))
    assert written == [0, 1, 2, 3, 4]


def test_a_source_is_sent_once(address):
    """Counting in the workers' copies shows that they last from map to map."""
    source = ArraySource(np.zeros(1))
    with working(1, address):
        for _ in range(3):
            list(map_blocks(partial(setattr, source, "mark"), range(8), pinned=True))
            marks = list(map_blocks(partial(getattr, source), ["mark"] * 8, pinned=True))
            assert marks == [3] * 4 + [7] * 4
    assert not hasattr(source, "mark")


def test_errors_and_warnings_come_back_in_their_place(address):
    with working(1, address):
        results = map_blocks(int, ["1", "2", "three", "4"])
        assert (next(results), next(results)) == (1, 2)
        with pytest.raises(ValueError, match="three"):
            next(results)
        with pytest.warns(SparsecliWarning) as warned:
            list(map_blocks(warn, ["first", "second"]))
    assert [str(each.message) for each in warned] == ["first", "second"]


def test_workers_of_another_tier_are_refused(address, monkeypatch):
    build = cluster.current_build()
    monkeypatch.setattr(cluster, "current_build", lambda: {**build, "kernel tier": "v9"})
    with working(1, address), pytest.raises(SparsecliError, match=r"this machine v9.*SPARSECLI_KERNELS"):
        list(map_blocks(abs, range(4)))


@pytest.mark.parametrize(
    "line",
    [
        "encode patches.h5 -d dct+haar --sparsity 3",
        "learn-dict patches.h5 --atoms 32 --method ksvd --iterations 2",
        "patches grey",
        "factorize patches.h5 --rank 3 --method affine --iterations 2 --restarts 1",
        "select-dict patches.h5 --atoms 2 --sparsity 1",
        "encode one.npy -d patches.h5 --l1 2 --method parallel-cd --split rows",
        "encode one.npy -d patches.h5 --l1 2 --method parallel-fista --split columns --iterations 4",
    ],
)
def test_commands_give_the_bytes_of_threads(line, run, samples, workers, address, monkeypatch):
    monkeypatch.setattr("sparsecli.core.parallel.BLOCK_VALUES", 50_000)
    np.save("one.npy", np.cos(np.arange(64)))
    shutil.copytree(samples, ".", dirs_exist_ok=True)
    before = tasks_done(workers)
    run(*line.split(), "-o", "dask.h5", "--scheduler", address)
    assert tasks_done(workers) > before
    for threads in (1, 4):
        run(*line.split(), "-o", "threads.h5", "--threads", threads)
        assert Path("dask.h5").read_bytes() == Path("threads.h5").read_bytes()


def test_a_batch_of_images_gives_the_bytes_of_threads(run, samples, workers, address):
    Path("in").mkdir()
    for number in range(5):
        Image.open(samples / "noisy.png").crop((9 * number, 0, 9 * number + 40, 40)).save(f"in/{number}.png")
    Path("in/2.png").write_bytes(Path("in/2.png").read_bytes()[:300])
    before = tasks_done(workers)
    assert "2.png" in run("denoise", "in", "-o", "dask", "--sigma", 25, "--scheduler", address, code=3).err
    assert tasks_done(workers) > before
    run("denoise", "in", "-o", "threads", "--sigma", 25, code=3)
    dask, threads = (
        {path.name: path.read_bytes() for path in Path(name).iterdir()} for name in ("dask", "threads")
    )
    assert dask == threads and sorted(dask) == ["0.png", "1.png", "3.png", "4.png"]


def test_local_workers_listen_on_loopback_only(workers):
    processes = [psutil.Process(), *map(psutil.Process, workers.run(os.getpid).values())]
    sockets = [each for process in processes for each in process.net_connections()]
    assert {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


@pytest.mark.parametrize("pinned", [False, True])
def test_a_killed_worker_is_survived(pinned, workers, address, monkeypatch):
    monkeypatch.setattr(cluster, "BUNDLE_BYTES", 4000)
    workers.wait_for_workers(2)
    source, victim = ArraySource(np.arange(400.0)[:, None]), min(workers.run(os.getpid).values())
    rows = []
    with working(1, address):
        for row in map_blocks(partial(ArraySource.take, source), range(400), pinned=pinned):
            rows.append(row.item())
            if len(rows) == 50:
                os.kill(victim, signal.SIGKILL)
    assert rows == list(range(400))


def test_an_unreachable_scheduler_is_an_error(run, samples, monkeypatch):
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        words = ("encode", samples / "patches.h5", "-d", "dct", "-o", "c.h5", "--scheduler")
        assert "cannot be reached" in run(*words, f"127.0.0.1:{deaf.getsockname()[1]}", code=1).err
    assert "is no address" in run(*words, "nonsense://", code=2).err
    assert not list(Path().iterdir())


def test_a_cluster_without_workers_and_a_lost_scheduler_are_errors(monkeypatch):
    monkeypatch.setattr(connection, "WORKERLESS_SECONDS", 0.1)
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 1)
    empty = connection.Connection("local", 0)
    with working(1, empty._client.scheduler.address):
        with pytest.raises(SparsecliError, match="has had no worker"):
            list(map_blocks(time.sleep, [0, 0]))
        empty.close()
        with pytest.raises(SparsecliError, match="was lost"):
            list(map_blocks(time.sleep, [0, 0]))


def test_the_missing_extra_is_named():
    script = "import sys; sys.modules['dask'] = None; from sparsecli.cli.main import main; main()"
    line = [sys.executable, "-c", script, "inspect", "any.h5", "--scheduler", "local"]
    ran = subprocess.run(line, capture_output=True, text=True)
    assert ran.returncode == 1 and "needs the extra 'cluster'" in ran.stderr
