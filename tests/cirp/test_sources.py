import os
import subprocess
import sys

import pytest

from cirp import Source, WeightsUnavailable


def test_an_incomplete_folder_is_named_without_its_path(tmp_path):
    for name in ("config.json", "vocab.txt"):
        (tmp_path / name).write_text("{}")
    with pytest.raises(WeightsUnavailable, match=r"has no model\.safetensors") as caught:
        Source("sentence", str(tmp_path)).revision()
    assert str(tmp_path.parent) not in str(caught.value)


def test_an_absent_folder_is_named_without_its_path(tmp_path):
    with pytest.raises(WeightsUnavailable, match="no model folder 'mine';"):
        Source("clip", str(tmp_path / "mine")).revision()


def test_a_cached_model_needs_no_hub_and_asking_needs_no_torch(tmp_path):
    snapshot = tmp_path / "models--shop--cached" / "snapshots" / ("0" * 40)
    snapshot.mkdir(parents=True)
    (snapshot.parents[1] / "refs").mkdir()
    (snapshot.parents[1] / "refs" / "main").write_text(snapshot.name)
    for name in ("open_clip_config.json", "open_clip_model.safetensors"):
        (snapshot / name).touch()
    script = """
import sys, cirp
cirp.Source("clip", "shop/cached").revision()
try:
    cirp.Source("clip", "shop/absent").revision()
except cirp.WeightsUnavailable as error:
    print(error, "torch" in sys.modules)
"""
    environment = os.environ | {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True)
    assert "shop/absent cannot be had (the hub cannot be reached)" in done.stdout
    assert done.stdout.split()[-1] == "False"
