import os
import resource
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

from sparsecli.cli.main import main


def test_a_rerun_under_a_file_size_limit_keeps_the_old_output(run, samples):
    words = ["encode", samples / "patches.h5", "-d", "dct", "-o", "out.h5"]
    run(*words, "--sparsity", 1)
    os.utime("out.h5", (1000, 1000))
    old = Path("out.h5").read_bytes()
    ran = subprocess.run(
        [sys.executable, "-B", "-c", "from sparsecli.cli.main import main; main()", *words],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)),
        capture_output=True,
        text=True,
    )
    assert (ran.returncode, ran.stderr) == (1, "sparsecli: out.h5: cannot be written: File too large\n")
    assert (Path("out.h5").read_bytes(), Path("out.h5").stat().st_mtime) == (old, 1000)
    assert list(Path().iterdir()) == [Path("out.h5")]


def test_a_virtual_dataset_without_its_source_is_an_error(run):
    layout = h5py.VirtualLayout((9, 4), np.float32)
    layout[:] = h5py.VirtualSource("gone.h5", "x", (9, 4))
    with h5py.File("x.h5", "w") as file:
        file.create_virtual_dataset("x", layout)
    assert "gone.h5" in run("encode", "x.h5", "-d", "dct", "-o", "out.h5", code=1).err


def test_many_inputs_act_as_one(run, planted):
    signals = planted(count=90)[0]
    np.save("all.npy", signals), np.save("a.npy", signals[:31])
    with h5py.File("b.h5", "w") as file:
        file.create_dataset("x", data=signals[31:], compression="gzip")
    run("encode", "all.npy", "-d", "dct", "-o", "one.h5")
    run("encode", "a.npy", "b.h5", "-d", "dct", "-o", "two.h5")
    with h5py.File("one.h5") as one, h5py.File("two.h5") as two:
        np.testing.assert_array_equal(one["codes/indices"], two["codes/indices"])
        np.testing.assert_allclose(one["codes/data"], two["codes/data"])


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("enc", "plain,encode"), ("encode --spa", "plain,--sparsity"), ("encode --split c", "plain,columns")],
)
def test_shell_completion(typed, offered, monkeypatch, capfd):
    monkeypatch.setenv("_SPARSECLI_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", f"sparsecli {typed}")
    monkeypatch.setenv("COMP_CWORD", str(len(typed.split())))
    with pytest.raises(SystemExit):
        main()
    assert capfd.readouterr().out.split() == [offered]
