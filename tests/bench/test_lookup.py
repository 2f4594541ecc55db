import numpy as np
import pytest
from scipy import stats

import bench
from bench.data.demo.shop import write_demo
from bench.results.store import Store
from methods import UserError


@pytest.fixture(scope="module")
def made(shop, tmp_path_factory):
    out = tmp_path_factory.mktemp("lookup")
    other = write_demo(out / "data/other", seed=1, images=False)
    methods, swept = "random,popularity,cooccurrence", {"random": {"dim": "8,32"}}
    return out, bench.run(methods, [shop, other], settings="warm", seeds="0,1", overrides=swept, out=out)


def cells(markdown):
    rows = [[cell.strip() for cell in line.strip("|").split("|")] for line in markdown.splitlines()]
    return {row[0]: dict(zip(rows[0], row, strict=True)) for row in rows[2:]}


def test_a_list_of_values_runs_each_and_every_variant_is_kept(made):
    out, results = made
    labels = ["cooccurrence", "popularity", "random", "random (dim=8)"]
    assert sorted(results["label"]) == sorted(bench.load_results(out)["label"]) == sorted(labels * 4)


def test_compare_gives_the_paired_difference(made):
    out, results = made
    found = bench.compare("cooccurrence", "random(dim=8)", "shop", metric="N@10", out=out)
    means = results.query("dataset == 'shop'").groupby("label")["ndcg@10"].mean()
    assert found.difference == pytest.approx(means["cooccurrence"] - means["random (dim=8)"])

    (table,) = [each for each in Store(out).tables() if each.board.dataset == "shop"]
    signs = {("cooccurrence", False): 0.5, ("random", True): -0.5}
    gaps = sum(signs.get((each.method, bool(each.variant)), 0) * each.outcome.ranks.ndcg(10) for each in table.results)
    sums, sizes = np.bincount(table.board.clusters, gaps), np.bincount(table.board.clusters)
    interval = stats.bootstrap((sums, sizes), lambda a, b: a.sum() / b.sum(), paired=True, n_resamples=2000, rng=0)
    assert (found.low, found.high) == pytest.approx(interval.confidence_interval, abs=0.004)
    assert found.p_value < 0.001


def test_a_table_holds_what_was_chosen_with_deviations_and_mean_ranks(made):
    out, results = made
    rows = cells(bench.table("shop,other", "cooccurrence,random (dim=8)", "N@20,R@3", out=out))
    seeds = results.query("dataset == 'other' and label == 'random (dim=8)'")["ndcg@20"]
    assert rows["random (dim=8)"]["other (synthetic) N@20"] == f"_{seeds.mean():.4f}_ ± {seeds.std():.4f}"
    assert {label: row["Mean rank"] for label, row in rows.items()} == {"cooccurrence": "1.0", "random (dim=8)": "2.0"}
    latex = bench.table("shop", "random", format="latex", out=out)
    assert latex.startswith(r"\begin{tabular}{lr}")
    assert latex.count(r"$\pm$") == 2


def test_rows_that_do_not_beat_popularity_are_marked(made):
    marked = {label for label, row in cells(bench.table("shop", out=made[0])).items() if "↓" in row["shop (synthetic)"]}
    assert marked == {"random", "random (dim=8)"}


def test_the_commands_and_their_mistakes(made, cli):
    assert "95% interval +" in cli("compare", "cooccurrence", "random", "--dataset", "shop", "--out", made[0]).stdout
    assert r"\toprule" in cli("table", "--format", "latex", "--out", made[0]).stdout
    for arguments, message in [
        ({"second": "randon"}, "Did you mean 'random'"),
        ({"dataset": "shops"}, "Did you mean 'shop'"),
        ({"metric": "MAP"}, "Give R@k or N@k"),
        ({"setting": "cold"}, "no such cold results"),
    ]:
        with pytest.raises(UserError, match=message):
            bench.compare(**{"first": "random", "second": "random", "dataset": "shop", **arguments}, out=made[0])
