import csv
import shutil

import pandas as pd
import pytest

import bench
from bench.report.markup import latex_text, text
from methods import UserError

NASTY = "=a|<script>_b"


@pytest.fixture(scope="module")
def made(shop, tmp_path_factory):
    out = tmp_path_factory.mktemp("pages")
    return out, bench.run("baseline", shop, seeds="0,1", out=out)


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
    assert "shop (synthetic) R@20" in overview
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


def test_somebodys_own_readme_is_not_overwritten(shop, tmp_path):
    (tmp_path / "README.md").write_text("My notes")
    with pytest.raises(UserError, match="not a generated page"):
        bench.run("random", shop, settings="warm", out=tmp_path)
    assert (tmp_path / "README.md").read_text() == "My notes"


def test_the_headline_table_is_embedded_between_markers(made, tmp_path):
    readme = tmp_path / "README.md"
    readme.write_text("before\n<!-- leaderboard:start -->\nold\n<!-- leaderboard:end -->\nafter\n")
    assert bench.leaderboard(made[0], check=True, embed=readme) == bench.leaderboard(made[0], embed=readme) == [readme]
    lines = readme.read_text().splitlines()
    assert (lines[0], lines[-1], len(lines)) == ("before", "after", 10)
