import os

import pytest

import bench
from bench.runs.contract import demo_experiment, run_checks
from methods.registry import discover


def test_every_built_in_method_imports():
    assert discover().broken == {}


@pytest.mark.parametrize("name", discover().entries)
def test_every_method_keeps_the_contract(name):
    problems = run_checks(demo_experiment(name), lambda *_: None)  # here, where torch is imported only once
    assert len(problems) == 8
    assert not any(problems.values()), problems


@pytest.mark.parametrize(
    ("body", "broken"),
    [
        ("return Embeddings(np.sort(items.ids)[:, None])", "row order"),
        ("return Embeddings((items.ids - items.ids.mean())[:, None])", "other items"),
        ("return Embeddings([[1 / len(title)] for title in items.titles])", "one finite row per item"),
        ("return Embeddings(np.ones((len(items), 1)), missing=corpus.rows(items) < 0)", "unseen items"),
        ("assert items.has(Input.TEXT).any()\nreturn Embeddings(items.ids[:, None])", "missing content"),
        ("corpus.interactions.items.sort()\nreturn Embeddings(items.ids[:, None])", "one finite row per item"),
        (
            "return Embeddings(items.ids[:, None], reorder=lambda seeds, rows: rows + 1000.0 * len(seeds))",
            "queries one by one",
        ),
        ("context.fitted(str(len(items)), dict)\nreturn Embeddings(items.ids[:, None])", "fitted once"),
        (
            "table = context.fitted('t', lambda: {'t': np.random.default_rng().random((999, 2))})['t']\n"
            "return Embeddings(table[items.ids])",
            "same seed, same output",
        ),
    ],
)
def test_each_check_catches_its_fault(plugin, body, broken):
    assert run_checks(demo_experiment("faulty", plugins=[plugin("faulty", body)]), lambda *_: None)[broken]


def test_a_failed_check_shows_the_plugins_line(cli, plugin):
    done = cli("check-method", "faulty", "--plugin", plugin("faulty", "return Embeddings(np.stack([]))"))
    assert done.returncode == 1
    assert "plugin_faulty.py, line 14: return Embeddings(np.stack([]))" in done.stdout


def test_every_method_gives_a_warm_row_offline_under_smoke(cli, tmp_path):
    offline = {**os.environ, "HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "hub")}
    done = cli("run", "--methods", "all", "--datasets", "demo", "--profile", "smoke", env=offline)
    assert done.returncode == 0, done.stderr
    rows = bench.load_results(tmp_path / "leaderboard").query("setting == 'warm' and status == 'ok'")
    assert set(rows["method"]) == {name for name, entry in discover().entries.items() if not entry.by_name_only}
    assert "mean nothing" in (tmp_path / "leaderboard/README.md").read_text()
