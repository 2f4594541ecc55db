import shutil
import tomllib

import pandas as pd
import pytest

import bench
from methods import UserError

# The wider the vectors, the more of the graph they keep.
GRAPH_COLUMNS = """
rows = np.vstack([corpus.adjacency().toarray(), np.zeros(len(corpus))])[corpus.rows(items)]
return Embeddings(rows[:, : self.config.dim])
"""


def test_tuning_resumes_and_writes_a_config_whose_budget_reaches_the_page(cli, plugin, shop, tmp_path):
    file = plugin("columns", GRAPH_COLUMNS)
    tune = ["tune", "--method", "columns", "--dataset", shop, "--plugin", file]
    assert cli(*tune, "--trials", 3).stderr.count("validation N@20") == 3
    assert cli(*tune, "--trials", 5).stderr.count("validation N@20") == 2
    tuned = tomllib.loads((tmp_path / "tuned.toml").read_text())
    assert tuned["columns"]["dim"] > 8
    again = bench.validate("columns", shop, plugins=[file], config=tmp_path / "tuned.toml")
    assert again["ndcg@20"] == pytest.approx(tuned["tuning"]["columns"]["validation_ndcg"])
    row = bench.run(
        "columns", shop, settings="warm", plugins=[file], config=tmp_path / "tuned.toml", out=tmp_path
    ).iloc[0]
    assert (row["tuning_trials"], row["label"]) == (
        5,
        f"columns (dim={tuned['columns']['dim']}, tuned in 5 trials on shop)",
    )


def test_a_tuned_file_holds_null_and_set_ends_the_claim_to_be_tuned(shop, tmp_path):
    file = tmp_path / "tuned.toml"
    assert bench.tune("itemknn", shop, trials=1, to=file, overrides={"itemknn": {"damping": None}}) == {"damping": None}
    swept = {"itemknn": {"balance": "0,1"}}
    results = bench.run("itemknn", shop, settings="warm", config=file, overrides=swept, out=tmp_path / "out")
    assert results["label"].tolist() == [f"itemknn (balance={value}, damping=None)" for value in (0.0, 1.0)]


def test_validation_does_not_depend_on_the_test_bundles(shop, tmp_path):
    other = shutil.copytree(shop, tmp_path / "other")
    pd.read_csv(other / "bundles.csv").head(20).to_csv(other / "bundles.csv", index=False)
    assert bench.validate("cooccurrence", other)["ndcg@20"] == bench.validate("cooccurrence", shop)["ndcg@20"]


def test_tuning_needs_a_search_space_and_a_log(plugin, shop, tmp_path):
    with pytest.raises(UserError, match="search_space"):
        bench.tune("tfidf", shop, to=tmp_path / "tuned.toml")
    unlogged = shutil.copytree(shop, tmp_path / "unlogged", ignore=shutil.ignore_patterns("interactions.*"))
    with pytest.raises(UserError, match="too few validation queries"):
        bench.tune("columns", unlogged, plugins=[plugin("columns", GRAPH_COLUMNS)], to=tmp_path / "tuned.toml")
