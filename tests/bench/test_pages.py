import csv
import shutil

import numpy as np
import pandas as pd
import pytest

import bench
from bench.report.markup import latex_text, text
from methods import UserError

NASTY = "=a|<script>_b"


@pytest.fixture(scope="module")
def made(shop, tmp_path_factory):
    out = tmp_path_factory.mktemp("pages")
    return out, bench.run("random,popularity,cooccurrence,tfidf", shop, seeds="0,1", out=out)


def pages(out):
    return {
        path.relative_to(out): path.read_bytes()
        for path in out.rglob("[!.]*.*")
        if "results" not in path.parent.parts[len(out.parts) :]
    }


def test_pages_come_back_byte_for_byte_from_stored_results_alone(made, tmp_path, cli):
    shutil.copytree(made[0] / "results", tmp_path / "leaderboard/results")
    assert cli("leaderboard", "--check").returncode == 1
    assert cli("leaderboard").returncode == cli("leaderboard", "--check").returncode == 0
    assert pages(tmp_path / "leaderboard") == pages(made[0])
    assert len(pages(made[0])) == 5


def test_the_overview_marks_the_best_and_the_runner_up(made):
    out, results = made
    best, second = results[results["setting"] == "warm"].groupby("method")["recall@20"].mean().nlargest(2)
    overview = (out / "README.md").read_text()
    assert f"**{best:.4f}**" in overview
    assert f"_{second:.4f}_" in overview
    assert "| shop (synthetic) " in overview
    assert rf"\textbf{{{best:.4f}}}" in (out / "tables.tex").read_text()


def test_the_dataset_page_tells_ties_from_differences(plugin, shop, tmp_path):
    twin = plugin("twin", "return context.of('cooccurrence').embed(items)")
    twin.write_text(twin.read_text() + "\n    def builds_on(self):\n        return ['cooccurrence']\n")
    bench.run("random,cooccurrence,twin", shop, settings="warm", seeds="0,1", plugins=[twin], out=tmp_path)
    page = (tmp_path / "shop.md").read_text()
    rows = {line.split("|")[2].strip(): line for line in page.splitlines() if line.startswith("| baseline")}
    assert "leader" in rows["cooccurrence"]
    assert "†" in rows["twin"]
    assert "tie, p=1.000" in rows["twin"]
    assert "lower" in rows["random"]
    assert "(2 seeds)" in rows["random"]
    assert "consecutive purchases within one day" in page


def test_users_text_stays_text(plugin, shop, tmp_path):
    folder = shutil.copytree(shop, tmp_path / NASTY)
    file = plugin("rude", f"raise Skip({NASTY!r})")
    bench.run("random,rude", folder, settings="warm", plugins=[file], out=tmp_path / "out")
    for page in [*(tmp_path / "out").glob("*.md"), tmp_path / "out/tables.tex"]:
        assert "<script>" not in page.read_text()
        assert "a|" not in page.read_text()
    with (tmp_path / "out/results.csv").open() as table:
        cells = [cell for row in csv.reader(table) for cell in row if NASTY in cell]
    assert cells == [f"'{NASTY}"] * 3
    assert pd.unique(bench.load_results(tmp_path / "out")["dataset"]).tolist() == [NASTY]


def test_escapes_by_hand():
    assert text("a|b\n<i> *c* [d](e)") == r"a\|b &lt;i&gt; \*c\* \[d\](e)"
    assert latex_text(r"50% \x_{1}") == r"50\% \textbackslash{}x\_\{1\}"


@pytest.mark.parametrize("name", ["README.md", "results.csv", "tables.tex", "figures/shop.cost.png", "shop.md"])
def test_somebodys_own_file_is_refused_before_any_work(made, shop, tmp_path, name):
    # Even where it is a copy of ours, as a table that the user saved from `bench.run` would be.
    content = b"My notes" if name.endswith(".md") else (made[0] / name).read_bytes()
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match="not a generated page"):
        bench.run("random", shop, settings="warm", out=tmp_path)
    assert (tmp_path / name).read_bytes() == content
    assert not (tmp_path / "results").exists()


def test_a_generated_table_that_was_edited_is_left_alone(made, shop, tmp_path):
    out = shutil.copytree(made[0], tmp_path / "out")
    (out / "results.csv").write_text((out / "results.csv").read_text() + "my own row\n")
    with pytest.raises(UserError, match="was changed since"):
        bench.run("random", shop, out=out)


def test_with_twenty_candidates_or_fewer_no_leader_is_named(tmp_path, capsys):
    (folder := tmp_path / "tiny").mkdir()
    pd.DataFrame({"item_id": range(21), "title": "thing"}).to_csv(folder / "items.csv", index=False)
    pd.DataFrame({"bundle_id": np.arange(21) // 3, "item_id": range(21)}).to_csv(folder / "bundles.csv", index=False)
    results = bench.run("random,tfidf", folder, settings="warm", out=tmp_path / "out")
    assert results["recall@20"].tolist() == [1, 1]
    warning = "R@20 is 1 for every method"
    assert warning in capsys.readouterr().err
    for page in ((tmp_path / "out" / name).read_text() for name in ("README.md", "tiny.md")):
        assert warning in page
        assert "**1.0000**" not in page
        assert "| leader" not in page


def test_the_headline_of_several_datasets_keeps_the_best_rows_and_popularity(shop, tmp_path, monkeypatch):
    monkeypatch.setattr("bench.report.site.HEADLINE_ROWS", 1)
    twin, readme = shutil.copytree(shop, tmp_path / "twin"), tmp_path / "README.md"
    results = bench.run("random,popularity,cooccurrence,tfidf", [shop, twin], settings="warm", out=tmp_path / "out")
    readme.write_text("<!-- leaderboard:start -->\n<!-- leaderboard:end -->")
    bench.leaderboard(tmp_path / "out", embed=readme)
    shown = [line.split()[1] for line in readme.read_text().splitlines()[3:-1]]
    assert shown == [results.loc[results["recall@20"].idxmax(), "method"], "popularity"]


def test_the_headline_table_is_embedded_between_markers(made, tmp_path):
    readme = tmp_path / "README.md"
    readme.write_text("before\n<!-- leaderboard:start -->\nold\n<!-- leaderboard:end -->\nafter\n")
    assert bench.leaderboard(made[0], check=True, embed=readme) == bench.leaderboard(made[0], embed=readme) == [readme]
    lines = readme.read_text().splitlines()
    assert (lines[0], lines[-1], len(lines)) == ("before", "after", 6 + made[1]["method"].nunique())
