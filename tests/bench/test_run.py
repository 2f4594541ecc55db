import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import bench
from bench.data.demo.shop import write_demo
from methods import UserError

NOISE = "return Embeddings(np.random.default_rng(0).normal(size=(9999, self.config.dim))[items.ids])"


def counted(calls):
    return f"open({str(calls)!r}, 'a').write('.')\n{NOISE}"


def test_the_command_writes_the_promised_files(cli, shop, tmp_path):
    done = cli(
        "run", "--methods", "random,popularity,cooccurrence,tfidf", "--datasets", shop, "--k", "5", "--seeds", "0,1"
    )
    assert done.returncode == 0
    assert "shop, cold (synthetic data)" in done.stdout
    rows = pd.read_csv(tmp_path / "leaderboard/results.csv").set_index(["dataset", "setting", "method", "seed"])
    assert len(rows) == 16
    assert rows.index.is_unique
    assert {"status", "reason", "recall@5", "recall@10", "ndcg@10", "recall@20", "ndcg@20", "seconds"} <= set(rows)
    assert rows.loc["shop", "cold", "cooccurrence", 0]["status"] == "skipped"
    assert (
        rows.loc["shop", "warm", "cooccurrence", 0]["recall@20"]
        > 2 * rows.loc["shop", "warm", "random", 0]["recall@20"]
    )
    stored = "".join(path.read_text() for path in (tmp_path / "leaderboard/results").rglob("*.json"))
    assert str(shop.parent) not in stored


def test_help_and_list_import_no_heavy_library():
    script = "import sys; from bench.cli import app; app(['list'], standalone_mode=False); print(*sys.modules)"
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "lightgcn" in output
    assert not {"torch", "pandas", "scipy", "sklearn", "transformers"} & set(output.splitlines()[-1].split())


def test_positions_ids_and_being_unseen_are_worth_nothing(plugin, tmp_path):
    # As in BundleRec, a bundle's items are neighbours in the file and have neighbouring ids.
    folder, count = tmp_path / "sorted", 3000
    folder.mkdir()
    pd.DataFrame({"item_id": range(count), "title": "thing"}).to_csv(folder / "items.csv", index=False)
    pd.DataFrame({"bundle_id": np.arange(count) // 3, "item_id": range(count)}).to_csv(
        folder / "bundles.csv", index=False
    )
    ring = "angles = {} / 1000\nreturn Embeddings(np.stack([np.cos(angles), np.sin(angles)], axis=1))"
    plugins = [
        plugin("rows", ring.format("np.arange(len(items))")),
        plugin("ids", ring.format("items.ids")),
        plugin("constant", "return Embeddings(np.ones((len(items), 5)))"),
        plugin("unseen", "x = (corpus.rows(items) < 0)[:, None]\nreturn Embeddings(x, None, x * 0 + 1, None, 'dot')"),
    ]
    results = bench.run("rows,ids,constant,unseen", folder, plugins=plugins, out=tmp_path / "out")
    assert results["recall@20"].to_numpy() == pytest.approx(20 / results["candidates"].to_numpy(), abs=0.009)
    cold = results[results["setting"] == "cold"].set_index("method")["recall@20"]
    assert cold["unseen"] == pytest.approx(cold["constant"])


def test_only_what_is_missing_or_edited_runs_again(plugin, shop, tmp_path):
    calls = {name: tmp_path / f"{name}.calls" for name in ("one", "two")}
    (tmp_path / "one_helper.py").write_text("SCALE = 1\n")
    plugins = [plugin("one", "import one_helper\n" + counted(calls["one"])), plugin("two", counted(calls["two"]))]

    def run(**options):
        bench.run("one,two", shop, settings="warm", plugins=plugins, out=tmp_path / "out", **options)
        return [len(path.read_text()) for path in calls.values()]

    assert run() == run(k=3) == [1, 1]
    plugins[1].write_text(plugins[1].read_text() + "EDITED = True\n")
    assert run() == [1, 2]
    (tmp_path / "one_helper.py").write_text("SCALE = 2\n")
    assert run() == [2, 2]
    assert run(overrides={"two": {"dim": 3}}) == run() == [2, 3]
    assert bench.load_results(tmp_path / "out")["label"].tolist() == ["one", "two", "two (dim=3)"]
    assert "two (dim=3)" in (tmp_path / "out/shop.md").read_text()


def test_one_changed_byte_of_data_image_or_checkpoint_is_never_answered_from_the_cache(plugin, tmp_path):
    folder, calls = write_demo(tmp_path / "small", items=60, bundles=20, users=30), tmp_path / "calls"
    checkpoint = tmp_path / "model" / "weights.bin"
    checkpoint.parent.mkdir()
    checkpoint.write_bytes(b"abc")
    file = plugin("probe", counted(calls))
    file.write_text(file.read_text().replace("dim: int = 8", "dim: int = 8\n        model: str = ''"))

    def run():
        overrides = {"probe": {"model": str(checkpoint.parent)}}
        bench.run("probe", folder, settings="warm", plugins=[file], overrides=overrides, out=tmp_path / "out")
        return len(calls.read_text())

    def change(path, place):
        data, before = bytearray(path.read_bytes()), path.stat()
        data[place] ^= 1
        path.write_bytes(data)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    assert run() == run() == 1
    title = pd.read_csv(folder / "items.csv")["title"].dropna().iloc[0].encode()
    change(folder / "items.csv", (folder / "items.csv").read_bytes().index(title) + 1)
    assert run() == 2
    change(next((folder / "images").iterdir()), -20)
    assert run() == 3
    change(checkpoint, 0)
    assert run() == run() == 4
    assert str(tmp_path) not in "".join(path.read_text() for path in (tmp_path / "out").rglob("*.json"))


def test_a_faulty_plugin_costs_only_its_own_row(cli, plugin, shop, tmp_path):
    faults = {
        "raises": ("open('/no/such/folder/weights.bin')", "FileNotFoundError.*'weights.bin'"),
        "exits": ("os._exit(3)", "exited with code 3"),
        "killed": ("os.kill(os.getpid(), signal.SIGKILL)", "SIGKILL"),
        "greedy": ("np.ones(2**55)", "MemoryError"),
        "not-finite": ("return Embeddings(np.full((len(items), 2), np.nan))", "NaN"),
        "syntax": ("return (", "failed to import: SyntaxError"),
        "imports": (f"{NOISE}\n", "No module named 'no_such_library'"),
        "dies-on-import": (f"{NOISE}\n", "ends the process"),
    }
    files = {name: plugin(name, body) for name, (body, _) in faults.items()}
    files["imports"].write_text("import no_such_library\n" + files["imports"].read_text())
    files["dies-on-import"].write_text("import os; os.abort()\n" + files["dies-on-import"].read_text())
    files["chatty"] = plugin("chatty", f"print('hello')\n{NOISE}")
    flags = [part for file in files.values() for part in ("--plugin", file)]
    done = cli("run", "--methods", ",".join([*files, "random"]), "--datasets", shop, "--settings", "warm", *flags)
    rows = pd.read_csv(tmp_path / "leaderboard/results.csv").set_index("method")
    assert done.returncode == 1
    assert set(rows.index[rows["status"] == "ok"]) == {"chatty", "random"}
    for name, (_, reason) in faults.items():
        assert rows["status"][name] == "failed"
        assert re.search(reason, rows["reason"][name]), rows["reason"][name]


def test_a_method_named_but_run_nowhere_fails_the_command(cli, shop):
    done = cli("run", "--methods", "popularity", "--datasets", shop, "--settings", "cold")
    assert done.returncode == 1
    assert "ran nowhere: popularity" in done.stderr


def test_the_supervised_setting_trains_on_the_other_folds_bundles(plugin, shop, tmp_path):
    folder = shutil.copytree(shop, tmp_path / "curated", ignore=shutil.ignore_patterns("interactions.*"))
    body = f"context.fitted('t', lambda: open({str(tmp_path / 'fits')!r}, 'a').write('.') and {{}})\n{NOISE}"
    file = plugin("titles", body)
    file.write_text(file.read_text().replace("Family.BASELINE", "Family.BASELINE, needs={Input.TEXT}"))
    options = {"settings": "warm,supervised", "folds": 3, "plugins": [file], "out": tmp_path / "out"}
    results = bench.run("titles,cooccurrence", folder, **options).set_index(["setting", "method"])
    assert results["status"].tolist() == ["ok", "skipped", "ok", "ok"]
    assert results["queries"].nunique() == 1  # every bundle is tested once
    assert (tmp_path / "fits").read_text() == "."
    assert "tested in 3 folds" in (tmp_path / "out/README.md").read_text()


def test_a_mistake_is_one_line(cli, shop):
    done = cli("run", "--methods", "lightgnc", "--datasets", shop)
    assert (done.returncode, done.stderr) == (2, "Error: Unknown method 'lightgnc'. Did you mean 'lightgcn'?\n")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"overrides": {"random": {"dimm": 3}}}, "Did you mean 'dim'"),
        ({"overrides": {"random": {"dim": "wide"}}}, "random.dim: Input should be a valid integer"),
        ({"overrides": {"randon": {"dim": 3}}}, "Did you mean 'random'"),
        ({"profile": "labtop"}, "Did you mean 'laptop'"),
        ({"settings": "hot"}, "Choose from: cold, supervised, warm"),
        ({"cold_fraction": 0}, "above 0"),
        ({"time_limit": 0}, "seconds above 0"),
        ({"settings": "supervised", "folds": 1}, "Give 2 or more"),
        ({"seeds": "1-3"}, "not a list of seeds"),
        ({"config": "absent.toml"}, "no config file"),
        ({"plugins": ["absent.py"]}, "no plugin file"),
        ({"vectors": {"mine": "absent.npz"}}, "no vector file"),
        ({"vectors": {"tfidf": "absent.npz"}}, "cannot name vectors"),
    ],
)
def test_bad_options_name_the_cause(shop, tmp_path, options, message):
    with pytest.raises(UserError, match=message):
        bench.run("random", shop, out=tmp_path / "out", **options)


def test_set_wins_over_the_config_file(cli, shop, tmp_path):
    (tmp_path / "mine.toml").write_text("[random]\ndim = 5\n")
    arguments = ["run", "--methods", "random", "--datasets", shop, "--settings", "warm", "--config", "mine.toml"]
    assert "random (dim=5)" in cli(*arguments).stdout
    assert "random (dim=6)" in cli(*arguments, "--set", "random.dim=6").stdout
    stored = [json.loads(path.read_text()) for path in (tmp_path / "leaderboard").rglob("random.*.json")]
    assert sorted(result["config"]["dim"] for result in stored) == [5, 6]


def test_catalogue_candidates_and_joint_pretraining_have_tables_of_their_own(shop, tmp_path):
    other = write_demo(tmp_path / "other", seed=1, images=False)

    def run(**options):
        return bench.run("tfidf", [shop, other], settings="warm", out=tmp_path / "out", **options).iloc[0]

    usual, whole, joint = run(), run(candidates="catalogue"), run(pretrain="joint")
    assert whole["candidates"] == 240 > usual["candidates"]
    assert whole["recall@20"] < usual["recall@20"]
    assert joint["ndcg@20"] != usual["ndcg@20"]
    page = (tmp_path / "out/shop.md").read_text()
    assert page.count("| tfidf") == 9  # three tables, each with a ranking and two breakdowns
    assert page.index("jointly on other, shop") < page.index("Other results")
