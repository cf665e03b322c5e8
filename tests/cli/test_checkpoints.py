import errno
import fcntl
import os
import signal
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import h5py
import numpy as np
import pytest

import sparsecli
from sparsecli.core.observer import request_stop
from sparsecli.core.result import Stream
from sparsecli.io import checkpoint
from sparsecli.io.results.ledger import Ledger

ENCODE = "encode x.npy -d dct+haar --sparsity 3 --center"
LEARN = "learn-dict x.npy --atoms 12 --sparsity 2 --iterations 6 --batch-size 32"
ALWAYS = ("--checkpoint-every", "1e-9")


class Crash(BaseException):
    pass


@pytest.fixture(autouse=True)
def signals(run, planted, monkeypatch):
    monkeypatch.setattr(checkpoint, "WORK_PER_SAVING", 0)
    monkeypatch.setattr("sparsecli.core.parallel.BLOCK_WORK", 1)
    values = np.abs(planted(count=400, noise=0.1, dtype=np.float32)[0])
    np.save("x.npy", values)
    return values


@pytest.fixture
def after_saves(run, monkeypatch):
    """Runs a command, with `action` after some saves. Returns None if that ended it."""

    def crash():
        raise Crash

    def after_saves(saves, line, *more, action=crash):
        saving, counted = checkpoint.Checkpoint.saving, count(1)

        @contextmanager
        def counting(self):
            with saving(self):
                yield
            if next(counted) == saves:
                action()

        with monkeypatch.context() as patch, suppress(Crash):
            patch.setattr(checkpoint.Checkpoint, "saving", counting)
            return run(*line.split(), "-o", "out.h5", "--json", *ALWAYS, *more).json
        return None

    return after_saves


@pytest.fixture
def finish(run):
    """Runs a command to its end, checks it against an unbroken run, and says whether it resumed."""

    def finish(line):
        summary = run(*line.split(), "-o", "out.h5", "--json").json
        run(*line.split(), "-o", "whole.h5", "--checkpoint-every", 0)
        assert Path("out.h5").read_bytes() == Path("whole.h5").read_bytes()
        assert not hidden()
        return summary.get("resumed", False)

    return finish


def hidden():
    return list(Path().glob(".*"))


@pytest.mark.parametrize(
    "line",
    [
        ENCODE,
        "patches x.npy --normalize l2",
        LEARN,
        LEARN.replace("--batch-size 32", "--method ksvd"),
        "factorize x.npy --rank 3 --iterations 6 --restarts 2",
        "select-dict x.npy --atoms 8 --sparsity 2",
        "select-dict x.npy --atoms 8 --sparsity 2 --online",
        "encode x.npy -d dct+haar --l1 0.3 --method parallel-fista --tolerance 0.01",
        "detect x.npy --train x.npy --atoms 2",
    ],
)
def test_a_job_that_crashes_again_and_again_ends_with_the_same_bytes(line, after_saves, run):
    runs = (after_saves(3, line, "--threads", 1 + number % 3) for number in range(100))
    assert next(summary for summary in runs if summary)["resumed"]
    run(*line.split(), "-o", "whole.h5")
    assert Path("out.h5").read_bytes() == Path("whole.h5").read_bytes()
    assert not hidden()


def test_a_short_run_saves_nothing(run, monkeypatch):
    monkeypatch.delattr(checkpoint.Checkpoint, "place")
    monkeypatch.delattr(checkpoint.Checkpoint, "fingerprint")
    for line in (ENCODE, LEARN):
        assert "resumed" not in run(*line.split(), "-o", "out.h5", "--json").json


def test_a_signal_saves_what_is_done(run, finish, monkeypatch):
    append = Ledger.append
    with monkeypatch.context() as patch:
        patch.setattr(Ledger, "append", lambda *call: (append(*call), request_stop(signal.SIGTERM)))
        run(*ENCODE.split(), "-o", "out.h5", "--checkpoint-every", 0, code=143)
        assert not hidden()
        run(*ENCODE.split(), "-o", "out.h5", code=143)
    assert not Path("out.h5").exists()
    assert finish(ENCODE)


@pytest.mark.parametrize("line", [ENCODE, LEARN])
@pytest.mark.parametrize("change", ["input", "option", "build"])
def test_another_job_does_not_resume(line, change, signals, after_saves, finish, monkeypatch):
    after_saves(3, line)
    if change == "input":
        before = Path("x.npy").stat()
        np.save("x.npy", signals[::-1])
        os.utime("x.npy", ns=(before.st_atime_ns, before.st_mtime_ns))
    elif change == "option":
        line += " --normalize l2"
    else:
        monkeypatch.setattr(checkpoint, "current_build", lambda: {"kernel tier": "other"})
    assert not finish(line)


@pytest.mark.parametrize("is_virtual", [True, False])
def test_a_change_behind_a_link_is_noticed(is_virtual, signals, after_saves, finish):
    with h5py.File("behind.h5", "w") as file:
        file["x"] = signals
    with h5py.File("front.h5", "w") as file:
        layout = h5py.VirtualLayout(signals.shape, signals.dtype)
        layout[:] = h5py.VirtualSource("behind.h5", "x", signals.shape)
        if is_virtual:
            file.create_virtual_dataset("x", layout)
        else:
            file["x"] = h5py.ExternalLink("behind.h5", "x")
    line = ENCODE.replace("x.npy", "front.h5")
    after_saves(3, line)
    assert finish(line)
    after_saves(3, line)
    with h5py.File("behind.h5", "r+") as file:
        file["x"][0] = 1
    assert not finish(line)


@pytest.mark.parametrize(("line", "suffix"), [(ENCODE, "blocks"), (ENCODE, "values"), (LEARN, "npz")])
@pytest.mark.parametrize("seed", range(4))
def test_what_a_power_cut_damages_is_done_again(line, suffix, seed, after_saves, finish):
    after_saves(5, line)
    (path,) = Path().glob(f".*/*.{suffix}")
    random, data = np.random.default_rng(seed), path.read_bytes()
    cut = int(random.integers(len(data)))
    path.write_bytes(data[:cut] + [b"", bytes(64) + data[cut + 64 :], data, random.bytes(999)][seed])
    finish(line)


@pytest.mark.parametrize("line", [ENCODE, LEARN])
@pytest.mark.parametrize("other", ["", " --normalize l2"])
@pytest.mark.parametrize("has_locks", [True, False])
def test_two_runs_aimed_at_one_output(line, other, has_locks, after_saves, run, monkeypatch):
    def refuse(*lock):
        raise OSError(errno.ENOLCK, "No locks available")

    def overtake():
        run(*(line + other).split(), "-o", "out.h5", *ALWAYS)

    if not has_locks:
        monkeypatch.setattr(fcntl, "flock", refuse)
    assert after_saves(3, line, action=overtake)["warnings"] == []
    run(*line.split(), "-o", "whole.h5")
    assert Path("out.h5").read_bytes() == Path("whole.h5").read_bytes()
    assert not hidden()


def test_a_link_in_place_of_the_folder_is_not_followed(run):
    Path("other").mkdir()
    Path("other/kept").touch()
    checkpoint.Checkpoint(Path("out.h5")).folder.symlink_to("other")
    assert "no progress is saved" in run(*ENCODE.split(), "-o", "out.h5", *ALWAYS).err
    assert [path.name for path in Path("other").iterdir()] == ["kept"]


@pytest.mark.parametrize("interval", [0, 999])
def test_a_short_run_that_fails_in_its_last_block_leaves_nothing(interval, run, signals):
    run(*ENCODE.split(), "-o", "whole.h5")
    run(*ENCODE.split(), "-o", "out.h5", "--checkpoint-every", interval)
    signals[-1] = np.nan
    np.save("x.npy", signals)
    run(*ENCODE.split(), "-o", "out.h5", "--checkpoint-every", interval, code=1)
    assert Path("out.h5").read_bytes() == Path("whole.h5").read_bytes()
    assert not hidden()


def test_saved_blocks_are_not_computed_again(after_saves, finish, monkeypatch):
    after_saves(5, ENCODE)
    skipped, parts = [], Stream.parts
    monkeypatch.setattr(Stream, "parts", lambda stream, skip: skipped.append(skip) or parts(stream, skip))
    assert finish(ENCODE)
    assert skipped == [5, 0]


@pytest.mark.parametrize("saves", [2, 8])
def test_indices_widen_when_the_first_block_promised_too_few(
    saves, signals, after_saves, finish, monkeypatch
):
    monkeypatch.setattr("sparsecli.io.results.columns.NARROW_LIMIT", 700)
    monkeypatch.setattr("sparsecli.io.results.columns.SHORTEST_CHUNK", 1)
    signals[:48] = 0
    np.save("x.npy", signals)
    after_saves(saves, ENCODE)
    assert finish(ENCODE)
    with h5py.File("out.h5") as file:
        assert file["codes/indices"].dtype == file["codes/indptr"].dtype == np.int64
    expected = sparsecli.encode(signals, "dct+haar", sparsity=3, center=True).codes
    np.testing.assert_array_equal(sparsecli.read_result("out.h5").codes.toarray(), expected.toarray())
