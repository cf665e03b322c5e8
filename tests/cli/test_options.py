"""Help, config files, the environment and wrong usage."""

import shlex
import subprocess
import sys
from pathlib import Path

import click
import numpy as np
import pytest
from PIL import Image

from sparsecli.cli.main import COMMANDS, sparsecli

ENCODE = ("encode", "x.npy", "-d", "dct", "-o", "codes.h5", "--json")


@pytest.fixture(autouse=True)
def signals(tmp_path):
    np.save(tmp_path / "x.npy", np.random.default_rng(0).standard_normal((20, 16)))


def words_and_modules(folder, *words):
    """What a command prints in a process of its own, and then the modules that it loaded."""
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); "
    script += "import sparsecli.cli.main as m; m.main()"
    return subprocess.check_output([sys.executable, "-c", script, *words], text=True, cwd=folder).split()


@pytest.mark.parametrize("words", ["denoise --effort fast -o out.png", "patches -o out.h5"])
def test_a_command_without_codes_loads_no_sparse_arrays(tmp_path, words):
    Image.effect_noise((40, 40), 10).save(tmp_path / "in.png")
    assert "scipy.sparse" not in words_and_modules(tmp_path, *words.split(), "in.png")


def test_help_loads_no_numerical_library(tmp_path):
    printed = words_and_modules(tmp_path, "--help")
    assert set(COMMANDS) <= set(printed)
    assert not {"numpy", "scipy", "h5py", "PIL"} & set(printed)


def test_no_command_needs_a_numerical_library_to_be_declared():
    modules = ", ".join(f"sparsecli.cli.{name.replace('-', '_')}" for name in COMMANDS)
    subprocess.run(
        [sys.executable, "-c", f"import sys, {modules}; assert 'numpy' not in sys.modules"], check=True
    )


@pytest.mark.parametrize("name", COMMANDS)
def test_each_help_has_examples_that_parse(run, name):
    examples = run(name, "--help").out.split("Example:")[1].strip().splitlines()
    assert any(shlex.split(line)[1] == name for line in examples)
    for _, command, *arguments in map(shlex.split, examples):
        context = click.Context(sparsecli)
        sparsecli.get_command(context, command).make_context(command, arguments, context)


def test_a_flag_beats_the_environment_which_beats_the_file(run, monkeypatch):
    Path("c.toml").write_bytes(b"\xef\xbb\xbf[encode]\r\nsparsity = 2\r\n[learn-dict]\r\nmax_error = 1\r\n")
    assert run(*ENCODE).json["mean_nonzeros"] == 5
    assert run(*ENCODE, "--config", "c.toml").json["mean_nonzeros"] == 2
    monkeypatch.setenv("SPARSECLI_SPARSITY", "3")
    assert run(*ENCODE, "--config", "c.toml").json["mean_nonzeros"] == 3
    monkeypatch.setenv("SPARSECLI_ENCODE_SPARSITY", "4")
    assert run(*ENCODE, "--config", "c.toml").json["mean_nonzeros"] == 4
    assert run(*ENCODE, "--config", "c.toml", "--sparsity", 6).json["mean_nonzeros"] == 6


def test_a_file_can_give_required_options_and_switches(run):
    Path("c.toml").write_text('[encode]\ndictionary = "dct"\noutput = "c.h5"\ncenter = true\njson = true\n')
    assert run("encode", "x.npy", "--config", "c.toml").json["signals"] == 20
    assert run("inspect", "c.h5", "--json").json["settings"]["center"] is True
    run("encode", "x.npy", "--config", "c.toml", "--no-center")
    assert run("inspect", "c.h5", "--json").json["settings"]["center"] is False


@pytest.mark.parametrize(
    "text, message",
    [
        ("[encode]\nsparsty = 2", "unknown key 'sparsty'"),
        ("[encode]\nsparsity = '2'", "sparsity must be a whole number"),
        ("[encode]\nsparsity = 2.5", "sparsity must be a whole number"),
        ("[encode]\nl1 = true", "l1 must be a number"),
        ("[encode]\ncenter = 1", "center must be true or false"),
        ("[encode]\nmax-error = 1\nmax_error = 2", "twice"),
        ("[encode]\n[learn-dict]\natom = 2", "unknown key 'atom'"),
        ("[encoder]", "'encoder' is not a table named after a command"),
        ("sparsity = 2", "'sparsity' is not a table"),
        ("[decode]", "has no [encode] table"),
        ("[encode", "cannot be read as TOML"),
    ],
)
def test_a_wrong_config_file_is_named(run, text, message):
    Path("c.toml").write_text(text)
    error = run(*ENCODE, "--config", "c.toml", code=2).err
    assert "c.toml" in error
    assert message in error


@pytest.mark.parametrize(
    "flags, message",
    [
        ("--sparsity 0", "--sparsity: must be at least 1"),
        ("--l1 nan", "--l1: must be finite"),
        ("--sparsity 17", "17 is more than the 16 atoms"),
        ("--method omp --l1 1", "does not take --l1"),
        ("--method lars", "needs --l1"),
        ("--stride 2", "--stride: does not apply to x.npy"),
        ("--patch-size 3", "do not have the signals' 16 features"),
        ("--sparse 3", "No such option"),
        ("-d dct+nonsense", "nonsense: is no file and no built-in family"),
        ("-o codes.csv", "results are HDF5"),
    ],
)
def test_wrong_usage_is_one_line_and_no_output(run, flags, message):
    assert message in run(*ENCODE, *flags.split(), code=2).err
    assert [path.name for path in Path().iterdir()] == ["x.npy"]


def test_success_is_silent_and_verbose_is_not(run):
    quiet, verbose = run(*ENCODE[:-1]), run(*ENCODE[:-1], "-v")
    assert (quiet.out, quiet.err, verbose.out) == ("", "", "")
    assert verbose.err.startswith("encode: signals 20,")


def test_control_characters_in_a_name_are_escaped(run):
    error = run("encode", "a\x1b[2J\n.npy", "-d", "dct", "-o", "c.h5", code=1).err
    assert "a\\x1b[2J\\n.npy: no such file" in error
