import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import bench
from bench.results.store import Store
from bench.serving.search import quickest_search, search_with_faiss
from bench.vectors import read_vectors
from methods import Embeddings, UserError

SMOKE = {"profile": "smoke"}


@pytest.fixture(scope="module")
def ids(shop):
    return pd.read_csv(shop / "items.csv", dtype=str)["item_id"].tolist()


@pytest.mark.parametrize("method", ["random", "tfidf", "popularity", "gru4rec", "blend", "blend-dense", "rerank"])
def test_completions_come_in_the_evaluators_order(shop, tmp_path, method):
    bench.run(method, shop, settings="warm", out=tmp_path, **SMOKE)
    ranks = Store(tmp_path).tables()[0].results[0].outcome.ranks
    bundles = pd.read_csv(shop / "bundles.csv", dtype=str)
    members = bundles.groupby("bundle_id")["item_id"].agg(list)
    asked = {f"{name} {target}": set(items) - {target} for name, items in members.items() for target in items}
    found = bench.complete(shop, method, bundles=asked, in_stock=set(bundles["item_id"]), k=10, as_tested=True, **SMOKE)
    hits = found[found["bundle_id"].str.split().str[1] == found["item_id"]]
    for k in range(1, 11):
        # Within a tie any order is right.
        assert (ranks.above + ranks.tied <= k).sum() <= (hits["rank"] <= k).sum() <= (ranks.above < k).sum()
    assert len(hits) > 10


def test_a_model_that_scores_the_seeds_itself_is_not_taken_for_a_table_of_pairs(plugin, shop, ids):
    body = """
        from scipy.sparse import eye_array
        scores = lambda seeds: -np.ones((len(seeds), len(items)))
        return Embeddings(eye_array(len(items)), encode_seeds=scores, similarity="dot")
    """
    file = plugin("logits", body)
    file.write_text(file.read_text().replace("Family.BASELINE", "Family.BASELINE, needs={Input.INTERACTIONS}"))
    assert len(bench.complete(shop, "logits", ids[:1], plugins=[file])) == 10


def test_what_a_plugin_prints_stays_out_of_the_json(cli, plugin, shop, ids):
    file = plugin("chatty", "print('hello')\nos.system('echo hello')\nreturn Embeddings(np.ones((len(items), 2)))")
    file.write_text("print('loading')\n" + file.read_text())
    done = cli("complete", "--dataset", shop, "--method", "chatty", "--plugin", file, "--items", ids[0], "--json")
    assert len(json.loads(done.stdout)) == 10


def test_faiss_never_joins_a_process_that_has_torch(monkeypatch):
    dense = Embeddings(np.ones((2, 2)))
    monkeypatch.setattr("bench.serving.search.sys", SimpleNamespace(modules={}))
    assert quickest_search(dense) is search_with_faiss
    assert quickest_search(replace(dense, reorder=np.add)) is not search_with_faiss
    monkeypatch.setattr("bench.serving.search.sys", SimpleNamespace(modules={"torch": None}))
    assert quickest_search(dense) is not search_with_faiss


def test_a_second_stage_orders_completions_and_is_missed_in_the_export(plugin, shop, ids, tmp_path):
    vectors = "np.random.default_rng(0).normal(size=(999, 4))[items.ids]"
    reverse = "lambda seeds, shortlists: np.indices(shortlists.shape)[1]"
    plugins = [plugin("first", f"return Embeddings({vectors})")]
    plugins.append(plugin("second", f"return Embeddings({vectors}, reorder={reverse}, shortlist=3)"))
    first, second = (bench.complete(shop, name, ids[:2], k=5, plugins=plugins) for name in ("first", "second"))
    assert second["item_id"].tolist() == first["item_id"][[2, 1, 0, 3, 4]].tolist()
    assert "first stage only" in bench.export(shop, "second", tmp_path / "v.npz", plugins=plugins).note


def test_the_command_prints_completions_from_what_is_in_stock(cli, shop, ids, tmp_path):
    (tmp_path / "stock.csv").write_text("\n".join(["Item ID", *ids[:4], "gone"]))
    asked = ["complete", "--dataset", shop, "--method", "popularity", "--in-stock", "stock.csv"]
    done = cli(*asked, "--items", f"{ids[0]}, {ids[9]}", "--json")
    assert {row["item_id"] for row in json.loads(done.stdout)} == set(ids[1:4])
    assert "'gone' is not in the catalogue" in done.stderr
    (tmp_path / "partial.csv").write_text(f"bundle_id;item_id\nx;{ids[0]}\ny;{ids[8]}\nx;{ids[9]}\n")
    assert [line.split()[0] for line in cli(*asked, "--bundles", "partial.csv").stdout.splitlines()[2:]] == list(
        "xxxyyyy"
    )
    assert "'nope' is not in the catalogue" in cli(*asked, "--items", "nope").stderr


@pytest.mark.parametrize("suffix", ["npz", "parquet"])
def test_exported_vectors_score_as_their_method_does(shop, tmp_path, suffix):
    methods = ["random", "popularity", "cooccurrence", "tfidf", "lightgcn", "blend"]
    files = {f"from-{method}": tmp_path / f"{method}.{suffix}" for method in methods}
    for method, file in zip(methods, files.values(), strict=True):
        bench.export(shop, method, file, as_tested=True, **SMOKE)
    scores = bench.run(methods, shop, settings="warm", vectors=files, out=tmp_path, **SMOKE).set_index("method")[
        "ndcg@20"
    ]
    assert scores[list(files)].tolist() == pytest.approx(scores[methods].tolist(), abs=1e-6)


def test_an_export_keeps_the_ids_and_never_overwrites_unasked(plugin, shop, ids, tmp_path):
    file = plugin("reader", "return Embeddings(np.ones((len(items), 16)), encode_seeds=np.ones_like)")
    bench.export(shop, "reader", tmp_path / "v.npz", plugins=[file])
    with np.load(tmp_path / "v.npz") as stored:
        assert stored["item_id"].tolist() == ids
        assert stored["vectors"].shape == (len(ids), 16)
        assert "seed encoder is left out" in str(stored["note"])
    with pytest.raises(UserError, match="--overwrite"):
        bench.export(shop, "random", tmp_path / "v.npz")


def test_new_items_are_embedded_without_training_again(shop, tmp_path):
    known = pd.read_csv(shop / "items.csv", dtype=str).dropna(subset="title").iloc[0]
    (tmp_path / "new.csv").write_text(f"item_id,title\n007,{known['title']}\n008,zeppelin\n009,\n")
    options = {"cache_dir": tmp_path / "cache"}
    old = bench.export(shop, "tfidf", tmp_path / "old.npz", **options).select(np.array([known["item_id"]]))
    (model,) = (tmp_path / "cache/models").glob("*/*.npz")
    fitted_at = model.stat().st_mtime_ns
    bench.export(shop, "tfidf", tmp_path / "new.npz", new_items=tmp_path / "new.csv", **options)
    new = read_vectors(tmp_path / "new.npz")
    assert new.item_ids.tolist() == ["007", "008", "009"]
    assert new.embeddings.missing.tolist() == [False, False, True]
    assert abs(new.embeddings.vectors[[0]] - old.vectors).sum() == 0
    assert model.stat().st_mtime_ns == fitted_at
    with pytest.raises(UserError, match="cannot embed new items"):
        bench.export(shop, "cooccurrence", tmp_path / "no.npz", new_items=tmp_path / "new.csv")


def test_plain_vector_files_score_alike_and_only_when_warm(shop, ids, tmp_path):
    vectors = np.random.default_rng(0).normal(size=(len(ids), 4))
    np.savez(tmp_path / "a.npz", item_id=ids, vectors=vectors)
    pd.DataFrame({"item_id": ids, "vectors": list(vectors)}).iloc[::-1].to_parquet(tmp_path / "b.parquet")
    results = bench.run(None, shop, vectors={"a": tmp_path / "a.npz", "b": tmp_path / "b.parquet"}, out=tmp_path)
    assert results["status"].tolist() == ["ok", "skipped"] * 2
    assert results["ndcg@20"][0] == results["ndcg@20"][2]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"item_id": ["a", "b"], "vectors": [[1.0], [np.nan]]}, "NaN"),
        ({"item_id": ["a", "b"], "vectors": np.ones((3, 2))}, r"shape \(3, 2\)"),
        ({"item_id": ["a", "a"], "vectors": np.ones((2, 2))}, "occurs twice"),
        ({"ids": ["a"], "vectors": [[1.0]]}, "no 'item_id'"),
        ({"item_id": ["a"], "vectors": [[1.0]]}, "no vector for any candidate"),
        ({"item_id": np.array(["a"], dtype=object), "vectors": [[1.0]]}, "pickled"),
    ],
)
def test_a_bad_vector_file_names_the_cause(shop, tmp_path, arrays, message):
    np.savez(tmp_path / "bad.npz", **arrays)
    with pytest.raises(UserError, match=message):
        bench.run(None, shop, vectors={"mine": tmp_path / "bad.npz"}, out=tmp_path / "out")
