"""A stored result or a cached model is reused exactly when nothing that it depends on has changed."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bench
from bench.data.demo.shop import write_demo
from bench.results.store import Store
from bench.runs.task import protocol_code
from methods import Profile, UserError
from methods.plan import make_plan
from methods.registry import discover

NOISE = "return Embeddings(np.random.default_rng(0).normal(size=(9999, self.config.dim))[items.ids])"
FITS = """
def fit():
    open({fits!r}, "a").write(f"{{len(corpus)}} {{len(corpus.interactions)}}\\n")
    return {{"table": np.random.default_rng().normal(size=(999, 8))}}
return Embeddings(context.fitted("table", fit)["table"][items.ids])
"""


def plan(method, precision="fp32", plugins=(), **overrides):
    return make_plan(discover(plugins), method, Profile.SMOKE, overrides, precision)


def test_comments_cost_no_run_and_a_change_is_explained(plugin, shop, tmp_path, capsys):
    file = plugin("mine", NOISE)

    def said():
        bench.run("mine", shop, settings="warm", plugins=[file], out=tmp_path / "out")
        return capsys.readouterr().err

    said()
    file.write_text('"""A docstring."""\n# A comment.\n\n' + file.read_text().replace("'", '"'))
    assert "nothing is computed. Give --rerun" in said()
    file.write_text(file.read_text().replace("default_rng(0)", "default_rng(1)"))
    assert "mine runs again, because of a change in the code of mine." in said()


def test_incidental_settings_keep_the_key_and_so_the_checkpoint():
    incidental = {"workers": 3, "gradient_checkpointing": True, "checkpoint_seconds": 1}
    changed = plan("cirp", **{"cirp": incidental, "clip-ft": incidental})
    assert (changed.key, changed.changes) == (plan("cirp").key, {})


def test_the_resolved_precision_is_in_the_key():
    assert plan("clip-ft", "bf16").key != plan("clip-ft", "fp32").key
    fixed = {"clip-ft": {"precision": "fp32"}}
    assert plan("clip-ft", "bf16", **fixed).depends_on["the precision of clip-ft"] == "fp32"


def test_a_hub_models_revision_is_in_the_key(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    repository, keys = tmp_path / "models--shop--clip", []
    for commit in ("a" * 40, "b" * 40):
        (snapshot := repository / "snapshots" / commit).mkdir(parents=True)
        for name in ("open_clip_model.safetensors", "open_clip_config.json"):
            (snapshot / name).write_text("{}")
        (repository / "refs").mkdir(exist_ok=True)
        (repository / "refs/main").write_text(commit)
        found = plan("cirp", clip={"model": "shop/clip"})
        assert found.depends_on["the model revision of clip"] == commit
        keys.append(found.key)
    assert keys[0] != keys[1]


def test_a_stored_score_outlasts_weights_that_cannot_be_had_just_now(plugin, shop, tmp_path, monkeypatch):
    resolve = "def resolve(self, precision):\n    if 'OFFLINE' in os.environ:\n        raise Skip('no hub')\n"
    file = plugin("hub", NOISE, resolve + "    return {'revision': 'abc'}")
    online = bench.run("hub", shop, settings="warm", plugins=[file], out=tmp_path)
    monkeypatch.setenv("OFFLINE", "1")
    pd.testing.assert_frame_equal(bench.run("hub", shop, settings="warm", plugins=[file], out=tmp_path), online)


def test_a_folder_named_by_a_bare_word_counts_by_its_content(plugin, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = plugin("mine", NOISE, "class Config(MethodConfig):\n    model: str = 'weights'")
    (tmp_path / "weights").mkdir()
    (tmp_path / "clip").mkdir()
    keys = []
    for content in "aab":
        for folder in ("weights", "clip"):
            (tmp_path / folder / "table.npy").write_text(content)
        keys.append((plan("mine", plugins=[file]).key, plan("cirp").key))
    assert keys[0] == keys[1]
    assert keys[1][0] != keys[2][0]
    assert keys[1][1] == keys[2][1]  # `encoder = "clip"` names a method, whatever folders there are


@pytest.mark.parametrize("annotation", ["Literal['clip']", "Tower"])
def test_a_choice_never_names_a_folder(plugin, tmp_path, monkeypatch, annotation):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "clip").mkdir()
    file = plugin("mine", NOISE, f"class Config(MethodConfig):\n    tower: {annotation} = 'clip'")
    file.write_text("from typing import Literal\ntype Tower = Literal['clip']\n" + file.read_text())
    assert plan("mine", plugins=[file]).config == {"tower": "clip"}


def test_a_plugin_cannot_change_what_the_next_method_sees(plugin, shop, tmp_path):
    shuffles = plugin("shuffles", f"np.random.default_rng(0).shuffle(corpus.interactions.items)\n{NOISE}")
    # As torch.from_numpy does, this writes through NumPy's flag.
    forces = plugin("forces", f"import ctypes\nctypes.memset(corpus.interactions.items.ctypes.data, 0, 8000)\n{NOISE}")
    options = {"settings": "warm", "plugins": [shuffles, forces], "cache_dir": tmp_path / "cache"}
    results = bench.run("shuffles,forces,cooccurrence", shop, out=tmp_path / "out", **options).set_index("method")
    assert "read-only" in results["reason"]["shuffles"]
    alone = bench.run("cooccurrence", shop, settings="warm", out=tmp_path / "alone")
    assert results["ndcg@20"]["cooccurrence"] == alone["ndcg@20"][0]


def test_todays_protocol_is_that_of_the_published_tables():
    """If this fails, CONTRIBUTING.md says what to do."""
    tables = Store(Path(__file__).parents[2] / "leaderboard").tables()
    assert {table.board.conditions.protocol for table in tables} == {protocol_code()}


def test_results_of_other_ranking_code_never_share_a_table(shop, tmp_path):
    bench.run("cooccurrence", shop, settings="warm", out=tmp_path / "out")
    for package in ("bench", "methods", "cirp"):
        shutil.copytree(Path(bench.__file__).parent.parent / package, tmp_path / package)
    with (tmp_path / "bench/evaluate/counting.py").open("a") as ranking:
        ranking.write("\nTIE = 0.1\n")
    command = ["run", "--methods", "popularity", "--datasets", shop, "--settings", "warm", "--out", "out"]
    done = subprocess.run([sys.executable, "-m", "bench", *command], cwd=tmp_path, capture_output=True, text=True)
    assert "differ from this run in their protocol code" in done.stderr
    assert bench.load_results(tmp_path / "out")["method"].tolist() == ["popularity"]
    assert "| cooccurrence" in (tmp_path / "out/shop.md").read_text().split("## Other results")[1]


def test_seeds_of_older_code_leave_the_results(plugin, shop, tmp_path):
    for seeds, body in (("0,1", NOISE), ("0", NOISE.replace("(0)", "(1)"))):
        bench.run("mine", shop, settings="warm", seeds=seeds, plugins=[plugin("mine", body)], out=tmp_path)
    assert bench.load_results(tmp_path)["seed"].tolist() == [0]


def test_code_that_is_edited_during_a_run_gives_no_score_under_the_old_key(plugin, shop, tmp_path):
    file = plugin("mine", NOISE)
    editor = plugin("editor", f"open({str(file)!r}, 'a').write('EDITED = 1')\nraise UserError('the worker restarts')")
    results = bench.run("editor,mine", shop, settings="warm", plugins=[editor, file], out=tmp_path)
    assert results["reason"][1] == "the code of mine changed during the run; run it again"


def test_rerun_takes_up_no_checkpoint(plugin, shop, tmp_path):
    body = "assert not (context.work_dir / 'checkpoint').exists()\n(context.work_dir / 'checkpoint').touch()\n"
    options = {"settings": "warm", "plugins": [plugin("mine", body + NOISE)], "out": tmp_path}
    assert [bench.run("mine", shop, rerun=rerun, **options)["status"][0] for rerun in (False, True)] == ["ok", "ok"]


def test_rerun_fits_again_and_reports_the_difference(plugin, shop, tmp_path, capsys):
    file = plugin("unseeded", FITS.format(fits=str(tmp_path / "fits")))
    options = {"settings": "warm", "plugins": [file], "out": tmp_path / "out"}
    first, again = (bench.run("unseeded,random", shop, rerun=rerun, **options) for rerun in (False, True))
    assert len((tmp_path / "fits").read_text().splitlines()) == 2
    said, change = capsys.readouterr().err, again["recall@20"][0] - first["recall@20"][0]
    assert f"({change:+.4f} from the stored score)" in said or not change
    assert f"differs from the stored score in {int(change != 0)} of 2 results" in said


def test_every_command_reaches_the_model_that_run_trained_jointly(plugin, shop, tmp_path):
    other, fits = write_demo(tmp_path / "other", items=60, bundles=20, users=30, images=False), tmp_path / "fits"
    options = {"plugins": [plugin("mine", FITS.format(fits=str(fits)))], "profile": "paper"}
    options["cache_dir"] = tmp_path / "cache"
    scored = bench.run("mine", [shop, other], settings="warm", out=tmp_path / "out", **options)
    bench.run("random", shop, settings="warm", out=tmp_path / "other", **options)
    exported = bench.export(shop, "mine", tmp_path / "v.npz", pretrain="joint", **options)
    bench.complete(shop, "mine", exported.item_ids[:1], **options)
    assert [line.split()[0] for line in fits.read_text().splitlines()] == ["300"]
    again = bench.run(None, shop, settings="warm", vectors={"v": tmp_path / "v.npz"}, out=tmp_path / "again")
    assert again["ndcg@20"][0] == scored["ndcg@20"][0]
    bench.complete(shop, "mine", exported.item_ids[:1], pretrain="separate", **options)
    assert fits.read_text().splitlines()[1].startswith("240 ")
    bench.validate("mine", shop, **options)
    assert fits.read_text().splitlines()[2].startswith("300 ")
    with pytest.raises(UserError, match="No run has pre-trained 'random' jointly"):
        bench.validate("random", shop, pretrain="joint", **options)


def test_two_datasets_of_one_name_do_not_mix(shop, tmp_path, capsys):
    first, second = shutil.copytree(shop, tmp_path / "a/data"), write_demo(tmp_path / "b/data", seed=1, images=False)
    options = {"settings": "warm", "out": tmp_path / "out"}
    bench.run("random", first, **options)
    with pytest.raises(UserError, match="another dataset called 'data'"):
        bench.run("random", second, **options)
    shutil.copytree(second, first, dirs_exist_ok=True)  # next week's export, in the same place
    bench.run("random", first, **options)
    assert "differ from this run in their data" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_a_plugin_can_hand_its_own_code_to_other_processes(plugin, shop, tmp_path):
    body = """
import torch
from concurrent.futures import ProcessPoolExecutor
torch.set_num_threads(2)
Plugin.noise()
with ProcessPoolExecutor(1) as pool:
    return Embeddings(pool.submit(Plugin.noise).result()[items.ids])
"""
    file = plugin("pooled", body, "def noise():\n    import torch\n    return torch.rand(99_999, 8).exp().numpy()")
    results = bench.run("pooled", shop, settings="warm", plugins=[file], out=tmp_path, time_limit=60)
    assert results["status"].tolist() == ["ok"]


def test_a_method_of_a_script_runs(shop, tmp_path):
    script = f"""
import bench, numpy as np
from methods import *
WIDTH = 4

@register("inline", family=Family.BASELINE)
class Inline(Method):
    class Config(MethodConfig):
        seed: int = 0

    def embed(self, corpus, items, context):
        return Embeddings(np.random.default_rng(self.config.seed).standard_normal((999, WIDTH), "f")[items.ids])

LOCK = __import__("threading").Lock()

@register("locked", family=Family.BASELINE)
class Locked(Method):
    def embed(self, corpus, items, context):
        return LOCK

for WIDTH in (4, 4, 32, 32):
    print(bench.run("inline,random", {str(shop)!r}, settings="warm")["ndcg@20"].tolist())
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, env=os.environ)
    narrow, _, wide, _ = map(json.loads, done.stdout.splitlines())
    assert np.isclose(*wide)
    assert not np.isclose(*narrow)
    assert done.stderr.count("nothing is computed") == 2
    assert "'locked' cannot be sent to the worker process" in done.stderr
