import os

import pandas as pd

import bench

BASE = """
def fit():
    if not os.path.exists({died!r}):
        open({died!r}, "w").close()
        os.kill(os.getpid(), signal.SIGKILL)
    open({fits!r}, "a").write(".")
    return {{"table": np.random.default_rng(context.seed).normal(size=(999, self.config.dim))}}
return Embeddings(context.fitted("table", fit)["table"][items.ids])
"""


def test_two_workers_give_a_local_runs_scores_although_one_is_killed(plugin, shop, tmp_path, monkeypatch):
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    monkeypatch.setenv("BENCH_TASK_CPUS", str(max(os.cpu_count() // 2, 1)))
    base = plugin("base", BASE.format(died=str(tmp_path / "died"), fits=str(tmp_path / "fits")))
    user = plugin("user", "return context.of('base').embed(items)")
    user.write_text(user.read_text() + "\n    def builds_on(self):\n        return ['base']\n")

    def run(executor):
        places = {"out": tmp_path / executor, "cache_dir": tmp_path / f"{executor}-cache"}
        results = bench.run(
            "user,base,cooccurrence", shop, seeds="0,1", plugins=[base, user], executor=executor, **places
        )
        return results.drop(columns="seconds")

    spread = run("ray")
    assert (tmp_path / "died").exists()
    assert len((tmp_path / "fits").read_text()) == 4  # once for each setting and seed
    assert "failed" not in set(spread["status"])
    pd.testing.assert_frame_equal(spread, run("local"))

    bench.tune("base", shop, trials=4, plugins=[base], executor="ray", to=tmp_path / "tuned.toml")
    assert "trials = 4" in (tmp_path / "tuned.toml").read_text()
