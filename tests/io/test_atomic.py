import errno
import os
import signal
import stat
import subprocess
import sys

import pytest

from sparsecli.errors import SparsecliError
from sparsecli.io.atomic import atomic_output, outputs_together


@pytest.fixture
def old(tmp_path):
    (tmp_path / "out").write_bytes(b"old")
    os.utime(tmp_path / "out", (1000, 1000))
    return tmp_path / "out"


def write(path, content):
    with atomic_output(path) as file:
        file.write(content)


def fail_in_child(path, body):
    """Run `body` in mid-write in another process, and check that the old output is untouched."""
    script = (
        "import os, pathlib, resource, sys\nfrom sparsecli.io.atomic import atomic_output\n"
        f"with atomic_output(pathlib.Path(sys.argv[1])) as file: file.write(b'new'); {body}"
    )
    child = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    assert (path.read_bytes(), path.stat().st_mtime) == (b"old", 1000)
    return child


def test_modes(tmp_path):
    path, umask = tmp_path / "out", os.umask(0o022)
    try:
        write(path, b"first")
        assert stat.S_IMODE(path.stat().st_mode) == 0o644
        path.chmod(0o640)
        write(path, b"second")
        assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (b"second", 0o640)
    finally:
        os.umask(umask)


def test_file_size_limit_under_hdf5(old):
    child = fail_in_child(
        old,
        "import h5py; file.truncate(0); file.seek(0); resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999)); "
        "result = h5py.File(file, 'w'); result['m'] = range(9999); result.close()",
    )
    assert child.returncode == 1
    assert "out: cannot be written: File too large" in child.stderr
    assert list(old.parent.iterdir()) == [old]


def test_kills_leave_no_pile(old):
    for _ in range(3):
        assert fail_in_child(old, "os.kill(os.getpid(), 9)").returncode == -signal.SIGKILL
        assert len(list(old.parent.iterdir())) == 2
    write(old, b"new")
    assert list(old.parent.iterdir()) == [old]


def test_two_writers_do_not_mix(old):
    with atomic_output(old) as slow:
        slow.write(b"slow ")
        write(old, b"quick")
        assert old.read_bytes() == b"quick"
        slow.write(b"writer")
    assert old.read_bytes() == b"slow writer"
    assert list(old.parent.iterdir()) == [old]


def test_outputs_that_wait_together_are_kept_if_a_later_one_fails(old):
    names = [old.with_name(str(number)) for number in range(200)]  # more than may wait at once
    with pytest.raises(KeyError), outputs_together():
        for path in names:
            write(path, path.name.encode())
        assert not names[0].exists()
        with atomic_output(old):
            raise KeyError
    assert {path: path.read_text() for path in old.parent.iterdir()} == {old: "old"} | {
        path: path.name for path in names
    }


def test_a_failure_of_the_sync_in_the_background_is_reported(old, monkeypatch):
    def fail_once(descriptor):
        monkeypatch.undo()
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr("sparsecli.io.output_file.SYNC_BYTES", 1)
    monkeypatch.setattr(os, "fsync", fail_once)
    with pytest.raises(SparsecliError, match="Input/output error"), atomic_output(old) as file:
        file.write(b"one"), file.write(b"two")
    assert old.read_bytes() == b"old"


def test_link_is_written_through(old):
    link = old.with_name("link")
    link.symlink_to(old)
    write(link, b"new")
    assert link.is_symlink() and old.read_bytes() == b"new"


def test_missing_folder(tmp_path):
    with pytest.raises(SparsecliError, match="absent/out: cannot be written"):
        write(tmp_path / "absent" / "out", b"")
