import json
import os
import re
import shutil
import subprocess

import pandas as pd
import pytest

import bench
from bench.data.demo.shop import write_demo
from methods import UserError

MARKUP = "<img src=x onerror=\"document.title='run'\"></bdi><b>&amp;"
FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
FLAGS += " --disable-component-update --disable-sync --dump-dom"
PROBE = """<script>addEventListener("load", () => {
  const names = () => [...document.querySelectorAll("tbody tr")].map(row => row.cells[0].dataset.value);
  const after = column => (document.querySelectorAll("th button")[column].click(), names());
  document.documentElement.style.width = "360px";
  document.body.textContent = "FOUND" + JSON.stringify({
    orders: [names(), after(1), after(0), after(0)],
    title: document.title,
    markup: [...document.querySelectorAll(".title")].every(title => title.textContent.includes("<img src=x")),
    pictures: [...new Set([...document.images].map(image => image.naturalWidth > 0))],
    width: document.body.scrollWidth,
  }) + "END";
})</script>"""


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    shop = write_demo(folder / "shop", items=80, bundles=60, users=400)
    items = pd.read_csv(shop / "items.csv", dtype=str)
    items.assign(title=items["item_id"] + MARKUP).to_csv(shop / "items.csv", index=False)
    bench.run("random,cooccurrence,popularity", shop, settings="warm", out=folder / "out")
    return bench.write_report(shop, folder / "report.html", out=folder / "out")


def test_the_verdict_is_the_paired_comparison_with_best_sellers(page):
    gain = bench.compare("cooccurrence", "popularity", "shop", out=page.parent / "out")
    text = " ".join(re.sub("<[^>]*>", "", page.read_text()).split())
    assert "Use cooccurrence" in text
    assert f"found the hidden product in {gain.first_mean:.1%} of {gain.queries} such tests" in text
    assert f"best-sellers to everyone found {gain.second_mean:.1%}" in text
    assert f"between {100 * gain.low:.1f} and {100 * gain.high:.1f} in every 100" in text


def test_a_report_refuses_stale_results_and_a_file_that_exists(page, shop):
    with pytest.raises(UserError, match="results are for other data"):
        bench.write_report(shop, page.parent / "other.html", out=page.parent / "out")
    with pytest.raises(UserError, match="--overwrite"):
        bench.write_report(page.parent / "shop", page, out=page.parent / "out")


@pytest.mark.skipif(not shutil.which("chromium"), reason="there is no chromium on the PATH")
def test_in_a_browser_the_table_sorts_pictures_show_and_titles_stay_text(page, tmp_path):
    (tmp_path / "probed.html").write_text(page.read_text() + PROBE)
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = ["chromium", *FLAGS.split(), *as_root, f"--user-data-dir={tmp_path / 'profile'}", "--window-size=500,800"]
    shown = subprocess.run([*command, (tmp_path / "probed.html").as_uri()], capture_output=True, text=True, timeout=200)
    found = json.loads(re.search("FOUND(.*)END", shown.stdout)[1])
    best_first, worst_first, by_name, backwards = found.pop("orders")
    assert best_first[0] == "cooccurrence"
    assert worst_first == best_first[::-1]
    assert by_name == backwards[::-1] == ["cooccurrence", "popularity", "random"]
    assert found == {"title": "Bundles for shop", "markup": True, "pictures": [True], "width": 360}
