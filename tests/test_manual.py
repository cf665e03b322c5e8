"""Every command that the README, the docs and the presets show is run, with the installed program."""

import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import sparsecli

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL))


def succeeds(line, folder):
    for name in ("sample_data", "configs"):
        shutil.copytree(ROOT / name, folder / name, dirs_exist_ok=True)
    ran = subprocess.run(line, cwd=folder, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "(?:sh|python)")], ids=lambda page: page.name
)
def test_the_examples_of_a_page_run(page, tmp_path):
    succeeds(["bash", "-exo", "pipefail", "-c", blocks(page, "sh")], tmp_path)
    succeeds([sys.executable, "-c", blocks(page, "python")], tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("preset", sorted(ROOT.glob("configs/*.toml")), ids=lambda preset: preset.name)
def test_a_preset_runs_as_its_comment_shows(preset, tmp_path):
    lines = re.findall(r"^#\s+(sparsecli .*)", preset.read_text(), re.MULTILINE)
    assert {line.split()[1] for line in lines if preset.name in line} == set(
        tomllib.loads(preset.read_text())
    )
    succeeds(["bash", "-exc", "\n".join(lines)], tmp_path)


def test_the_version_is_that_of_the_package():
    assert sparsecli.__version__ == tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
