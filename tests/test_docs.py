"""The manual's code is run as it stands."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_the_plugin_walk_through_as_a_file(cli, tmp_path):
    (tmp_path / "aisles.py").write_text(blocks("adding-a-method.md", "python")[0])
    check, run = (cli(*shlex.split(line)[3:]) for line in blocks("adding-a-method.md", "sh")[0].splitlines())
    assert (check.returncode, run.returncode) == (0, 0), check.stdout + run.stderr
    assert run.stdout.index("aisles (power=1.0)") < run.stdout.index("random")


def test_the_plugin_walk_through_as_a_package(cli, tmp_path):
    package = tmp_path / "package"
    package.mkdir()
    (package / "aisles.py").write_text(blocks("adding-a-method.md", "python")[0])
    (package / "pyproject.toml").write_text(blocks("adding-a-method.md", "toml")[0])
    install = ["pip", "install", "--no-index", "--no-build-isolation", "--target", tmp_path / "site", package]
    subprocess.run([sys.executable, "-m", *install], check=True, capture_output=True)
    installed = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}
    assert cli("run", "--methods", "aisles", "--datasets", "demo", env=installed).returncode == 0


def test_the_python_page(tmp_path):
    (tmp_path / "page.py").write_text(blocks("python-api.md", "python")[0])
    done = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "cooccurrence" in done.stdout


@pytest.mark.parametrize("page", [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
