import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from bench.data.demo.shop import write_demo

PLUGIN = """
import os, signal, time
import numpy as np
from methods import *

@register("{name}", family=Family.BASELINE)
class Plugin(Method):
    class Config(MethodConfig):
        dim: int = 8

    search_space = {{"dim": Range(1, 64)}}

    def embed(self, corpus, items, context):
{body}

{members}
"""


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BENCH_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        # No test may reach the real hosts. Tests of downloads start a server, and point these at it.
        for address in ("BENCH_BUNDLEREC_URL", "BENCH_AMAZON_URL"):
            patch.setenv(address, "unused://")
        yield


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """A generated dataset without images. Tests that change it must copy it."""
    return write_demo(tmp_path_factory.mktemp("data") / "shop", images=False)


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("BENCH_DATA_DIR", "no-such-folder"))
    if not (folder / "bundlerec" / "food").is_dir():
        pytest.skip("BENCH_DATA_DIR holds no BundleRec data")
    return folder


@pytest.fixture
def plugin(tmp_path):
    """Writes a plugin whose embed() has the given body, and whose class has further `members`."""

    def write(name, body, members=""):
        path = tmp_path / f"plugin_{name.replace('-', '_')}.py"
        body, members = textwrap.indent(textwrap.dedent(body), " " * 8), textwrap.indent(members, " " * 4)
        path.write_text(PLUGIN.format(name=name, body=body, members=members))
        return path

    return write


@pytest.fixture
def cli(tmp_path):
    """Runs the command line in the test's folder, and checks that it shows no traceback."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "bench", *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300, **options)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run
