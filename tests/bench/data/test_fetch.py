import gzip
import hashlib
import json

import pytest
from typer.testing import CliRunner

from bench.cli.data import app
from bench.data import published
from bench.data.fetch.datasets import fetch_datasets
from bench.data.fetch.metadata import FILE_NAMES, Product, parse_product, read_metadata
from bench.data.options import ImageScope
from bench.data.source import locate
from bench.errors import DataError
from methods.errors import UserError

METADATA = FILE_NAMES["food"]


@pytest.fixture(autouse=True)
def publish(server, bundlerec_files, picture, monkeypatch):
    """Publish the made-up domain as `food`, with metadata for all its items but the last."""
    blobs = {name: f"blob {len(text)}\0{text}".encode() for name, text in bundlerec_files.items()}
    monkeypatch.setitem(published.BLOB_IDS, "food", {name: hashlib.sha1(b).hexdigest() for name, b in blobs.items()})
    server.files = {f"/food/{name}": text.encode() for name, text in bundlerec_files.items()}
    records = [
        {"asin": asin, "title": f"=Ann's &amp; {n}", "imUrl": f"{server.url}/{n}.png", "categories": [["A", "B, C"]]}
        for n, asin in enumerate(["0012345678", *(f"B00{n}" for n in range(1, 7)), "OTHER"])
    ]
    server.files[f"/{METADATA}"] = gzip.compress("\n".join([*map(repr, records), "{'asin': 'B007', 'ti"]).encode())
    server.files |= {f"/{n}.png": picture() for n in range(6)}


def test_first_use_downloads_a_domain_once(server, load_named):
    server.faults = {f"/food/{published.LOG}": [500, "truncate", 429]}
    assert "The log is the published one, by its git blob id." in load_named("food").notes
    server.asked.clear()
    assert load_named("food").incomplete.endswith("`bench data fetch food --images all`.")
    assert not server.asked


@pytest.mark.parametrize(("faults", "cause"), [([404], "404"), ([500] * 4, "500"), ([], "not the expected file")])
def test_a_failed_download_says_which_file_to_put_where(server, tmp_path, faults, cause):
    server.files[f"/food/{published.LOG}"] += b"1,1,1\n"
    server.faults = {f"/food/{published.LOG}": faults}
    folder = tmp_path / "bundlerec/food"
    with pytest.raises(DataError, match=cause) as error:
        locate("food", tmp_path, tmp_path)
    assert f"put them in {folder}: {published.LOG}." in str(error.value)
    assert not (folder / published.LOG).exists()


def test_offline_the_error_names_every_missing_file(server, tmp_path):
    server.shutdown()
    server.server_close()
    with pytest.raises(DataError, match=f"put them in .*food: {', '.join(published.FILES)}"):
        locate("food", tmp_path, tmp_path)


def test_a_changed_file_is_replaced_only_on_request_and_never_lost(write, tmp_path, bundlerec_files):
    log = write(f"bundlerec/food/{published.LOG}", "mine")
    assert "--replace" in fetch_datasets(["food"], tmp_path)[-1]
    assert log.read_text() == "mine"
    fetch_datasets(["food"], tmp_path, replace=True)
    assert log.read_text() == bundlerec_files[published.LOG]
    assert [path.read_text() for path in log.parent.glob("*.old")] == ["mine"]


def test_images_for_bundles_then_for_all(server, tmp_path, load_named):
    def fetch(scope):
        return CliRunner().invoke(app, ["fetch", "food", "--images", scope, "--data-dir", str(tmp_path)]).stdout

    server.faults = {f"/{METADATA}": ["truncate", 500]}
    assert "Could not read 1 line" in fetch("bundles")
    dataset = load_named("food")
    assert (dataset.items["image"] != "").tolist() == [True] * 3 + [False] * 5
    assert dataset.items["title"].tolist()[2:4] == ["Salt & pepper, fine", "=Ann's & 3"]
    assert dataset.items["category"][1] == "A > B, C"
    assert "outside its bundles" in dataset.incomplete
    assert tmp_path / "bundlerec/food" / published.FETCHED_ITEMS in locate("food", tmp_path, tmp_path).tables()

    server.asked.clear()
    assert "Images of 8 items: stored: 6, dead link: 1, no address: 1." in fetch("all")
    assert sorted(server.asked) == ["/3.png", "/4.png", "/5.png", "/6.png"]
    assert "stored: 3" in fetch("bundles")
    dataset = load_named("food")
    assert "Only 6 of 8 items have an image." in dataset.notes and not dataset.incomplete


def test_unreachable_images_fail_the_command_but_keep_the_rest(server, tmp_path, load_named):
    server.faults = {"/1.png": [500] * 4}
    with pytest.raises(DataError, match="stored: 2, unreachable: 1"):
        fetch_datasets(["food"], tmp_path, images=ImageScope.BUNDLES)
    assert (load_named("food").items["image"] != "").sum() == 2
    assert "stored: 3" in fetch_datasets(["food"], tmp_path, images=ImageScope.BUNDLES)[-1]


def test_the_second_mirror_stands_in_for_the_first(server, tmp_path, monkeypatch):
    monkeypatch.setenv("BENCH_AMAZON_URL", f"{server.url}/moved {server.url}")
    assert "stored: 3" in fetch_datasets(["food"], tmp_path, images=ImageScope.BUNDLES)[-1]


def test_metadata_can_be_put_in_place_by_hand(server, tmp_path, write):
    content = server.files.pop(f"/{METADATA}")
    with pytest.raises(DataError, match=f"get {METADATA} by other means and put it in .*amazon"):
        fetch_datasets(["food"], tmp_path, images=ImageScope.BUNDLES)
    write(f"bundlerec/food/amazon/{METADATA}", content[:-20])
    with pytest.raises(DataError, match="is damaged"):
        fetch_datasets(["food"], tmp_path, images=ImageScope.BUNDLES)
    write(f"bundlerec/food/amazon/{METADATA}", content)
    assert "stored: 3" in fetch_datasets(["food"], tmp_path, images=ImageScope.BUNDLES)[-1]


def test_a_failed_domain_does_not_stop_the_next_and_a_mistyped_one_stops_all(server, tmp_path):
    with pytest.raises(UserError, match="Did you mean 'electronic'"):
        fetch_datasets(["food", "electronics"], tmp_path)
    assert not server.asked
    with pytest.raises(DataError, match=r"(?s)clothing: Cannot download.*food: All 6"):
        fetch_datasets(["all"], tmp_path)


def test_metadata_lines_are_data_and_never_code(tmp_path):
    assert parse_product(b"{'asin': '0123'}") == Product("0123", "", "", "")
    assert parse_product(f"{{'asin': open({str(tmp_path / 'made')!r}, 'w').name}}".encode()) is None
    assert not (tmp_path / "made").exists()
    assert [parse_product(line) for line in (b"[1]", b"{'title': 'x'}", b"{'asin': 5}", b"\xff")] == [None] * 4


def test_json_lines_that_repeat_an_asin_are_merged(write):
    records = [{"asin": "A", "title": "First", "new": True}, {"asin": "A", "title": "Later", "category": ["X", "Y"]}]
    path = write("meta.json.gz", gzip.compress("\n".join(map(json.dumps, records)).encode()))
    products, unreadable = read_metadata(path, {"A"})
    assert (products.values.tolist(), unreadable) == ([["A", "First", "X > Y", ""]], 0)
