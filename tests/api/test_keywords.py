import ast
import runpy
from pathlib import Path

import numpy as np
import pytest

import sparsecli


def test_the_stub_spells_out_the_present_options():
    writer = runpy.run_path(Path(__file__).parents[2] / "tools/write_stub.py")
    stored, fresh = (ast.unparse(ast.parse(text)) for text in (writer["STUB"].read_text(), writer["stub"]()))
    assert stored == fresh, "run tools/write_stub.py"


@pytest.mark.parametrize("keyword", ["sparsty", "checkpoint_every"])
def test_a_keyword_that_would_be_ignored_is_refused(keyword):
    with pytest.raises(sparsecli.UsageError, match=f"{keyword}: no such option"):
        sparsecli.encode(np.eye(3), np.eye(3), **{keyword: 2})
