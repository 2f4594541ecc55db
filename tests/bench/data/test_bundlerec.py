import os
from pathlib import Path

import pytest

from bench.data import published
from bench.data.check import measure
from bench.data.load import load
from bench.data.source import Source
from bench.errors import DataError


@pytest.fixture
def domain(write, bundlerec_files, load_named):
    def load_with(changes=None):
        for name, text in (bundlerec_files | (changes or {})).items():
            write(f"bundlerec/food/{name}", text)
        return load_named("food")

    return load_with


def test_the_published_layout(domain):
    dataset = domain({"user_item.csv": "user ID,item ID,timestamp\n6,0,1400000000\n"})
    assert dataset.items.values.tolist()[:4] == [
        ["0", "Tea", "Food > Coffee, Tea & Cocoa > Tea | Gifts", ""],
        ["1", "Cup", "", ""],
        ["2", "Salt & pepper, fine", "", ""],
        ["3", "", "", ""],
    ]
    assert dataset.log.values.tolist() == [[3, 0, -1, 1300000000], [4, 0, -1, 1300000000], [7, 1, -1, 1300086400]]
    assert dataset.bundles["user"].tolist() == [2, 2, 1, 1]
    assert {"This copy has no images.", "Only 3 of 8 items have a title."} < set(dataset.notes)
    assert "bench data fetch food --images all --replace" in dataset.incomplete


@pytest.mark.parametrize("header", ["user ID,item ID,timestamp\n", ""])
def test_a_log_without_times_loads_with_timed_rows_appended(domain, header):
    dataset = domain({published.LOG: f"user ID,item ID\n9,3\n{header}5,1,1400000000\n5,2,1400000000\n"})
    assert dataset.log[["item", "user"]].values.tolist() == [[3, 0], [1, 1], [2, 1]]
    assert dataset.log["time"].isna().all()
    assert any("not the published one" in note and "no timestamps" in note for note in dataset.notes)


def test_a_folder_in_this_layout_loads_by_path_and_names_what_it_lacks(domain, load_named, tmp_path):
    expected = domain().items
    copy = (tmp_path / "bundlerec/food").rename(tmp_path / "mine")
    assert load_named(copy).items.equals(expected)
    (copy / published.BUNDLES).unlink()
    with pytest.raises(DataError, match=f"lacks {published.BUNDLES}"):
        load_named(copy)


def test_blob_ids_are_those_of_git(write):
    assert published.git_blob_id(write("a", "hello\n")) == "ce013625030ba8dba906f756967f9e9ca394464a"


@pytest.mark.parametrize(
    ("name", "table_1"),
    [("clothing", (1910, 4487, 3.31)), ("electronic", (1750, 3499, 3.52)), ("food", (1784, 3767, 3.58))],
)
def test_real_bundles_match_the_papers_table_1(name, table_1):
    folder = Path(os.environ.get("BENCH_DATA_DIR", ""), "bundlerec", name)
    if "BENCH_DATA_DIR" not in os.environ or not folder.is_dir():
        pytest.skip("BENCH_DATA_DIR does not hold BundleRec")
    figures = measure(load(Source(name, "bundlerec", folder)), open_images=False)
    assert (figures.bundles, figures.bundle_items, round(figures.bundle_rows / figures.bundles, 2)) == table_1
    assert figures.coverage["title"][1] == figures.bundle_items
