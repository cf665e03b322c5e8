import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from sparsecli.cli.main import main
from sparsecli.core.kernels import available_tiers

ROOT = Path(__file__).parent.parent


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    for name in [
        name for name in os.environ if name.startswith("SPARSECLI_") and name != "SPARSECLI_KERNELS"
    ]:
        monkeypatch.delenv(name)


@pytest.fixture(params=available_tiers())
def tier(request, monkeypatch):
    """Runs a test on each build of the kernels that this machine can run."""
    monkeypatch.setenv("SPARSECLI_KERNELS", request.param)
    return request.param


@pytest.fixture
def samples():
    return ROOT / "sample_data"


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """The command, run in this process in `tmp_path`. It must end with `code`; an error must be one line."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0):
        monkeypatch.setattr(sys, "argv", ["sparsecli", *map(str, arguments)])
        capfd.readouterr()
        with pytest.raises(SystemExit) as ending:
            main()
        ran = Ran(ending.value.code or 0, *capfd.readouterr())
        assert ran.code == code, ran.err
        if code in (1, 2) and "-v" not in arguments:
            assert ran.err.count("\n") == 1, ran.err
            assert "unexpected" not in ran.err
        return ran

    return run


@pytest.fixture
def planted():
    """Signals that are sparse sums of random unit atoms, with those atoms and codes."""

    def planted(count=200, width=16, atoms=32, sparsity=3, noise=0.0, seed=0, dtype=np.float64):
        random = np.random.default_rng(seed)
        truth = random.standard_normal((atoms, width))
        truth /= np.linalg.norm(truth, axis=1, keepdims=True)
        weights = random.uniform(0.5, 1.5, (count, sparsity)) * random.choice([-1, 1], (count, sparsity))
        codes = np.zeros((count, atoms))
        np.put_along_axis(codes, random.random((count, atoms)).argsort(axis=1)[:, :sparsity], weights, axis=1)
        signals = codes @ truth + noise * random.standard_normal((count, width))
        return signals.astype(dtype), truth.astype(dtype), codes

    return planted
