import subprocess
import sys

import pandas as pd
import pytest

from bench.data.folder import read_items
from bench.data.source import available, locate
from bench.errors import DataError
from methods.errors import UserError

ITEMS = "item_id,title,image\n007,Tea,pictures\\tea.png\nNA,,\n7,Cup,lost.png\n"
BUNDLES = "bundle_id,item_id\nb,007\nb,NA\n"


@pytest.fixture
def shop(write, load_named):
    def load_with(**files):
        for table, content in ({"items": ITEMS, "bundles": BUNDLES} | files).items():
            write("shop/dataset.toml" if table == "manifest" else f"shop/{table}.csv", content)
        return load_named("shop")

    return load_with


def test_a_folder_without_a_log(shop, write):
    image = write("shop/pictures/tea.png", b"")
    dataset = shop()
    assert dataset.items.values.tolist() == [["007", "Tea", "", str(image)], ["NA", "", "", ""], ["7", "Cup", "", ""]]
    assert dataset.bundles.drop(columns="time").values.tolist() == [[0, 0, -1, -1], [0, 1, -1, -1]]
    assert dataset.log.empty and list(dataset.log) == ["item", "user", "order", "time"]
    assert dataset.curated and dataset.later_log.equals(dataset.log)
    assert dataset.notes == ("The image file is missing for 1 item: '7'.",)


def test_users_and_orders_share_their_numbers_with_the_bundles(shop):
    dataset = shop(
        interactions="user_id,order_id,item_id,timestamp\n17850.0,o1,7,100\n,o2,NA,\n17850,,007,300\nann,o3,7,400\n",
        bundles="bundle_id,item_id,user_id,order_id\nb,007,ann,o2\nc,7,,held out\nb,NA,,\nc,NA,,held out\n",
    )
    assert dataset.log.fillna(0).values.tolist() == [[2, 0, 0, 100], [1, -1, 1, 0], [0, 0, -1, 300], [2, 1, 2, 400]]
    numbers = dataset.bundles.drop(columns="time").values.tolist()
    assert numbers == [[0, 0, 1, 1], [0, 1, 1, 1], [1, 2, -1, 3], [1, 1, -1, 3]]


def test_bundles_take_their_time_from_a_timestamp_or_from_an_older_imports_note(shop, write):
    rows = "b,007,1970-01-02\nb,NA,1970-01-02\n"
    assert shop(bundles="bundle_id,item_id,timestamp\n" + rows).bundles["time"].tolist() == [86_400] * 2
    assert shop(bundles="bundle_id,item_id,date\nb,007,Spring\nb,NA,Spring\n").bundles["time"].isna().all()
    note = "The bundles are the orders among the latest 2 of 9, from 1970-01-01 01:00 on. The log ends before them."
    write("shop/dataset.toml", f'notes = ["{note}"]')
    assert shop().bundles["time"].tolist() == [3_660] * 2


def test_an_older_import_has_no_later_log_and_ranks_the_bundles_items(shop, tmp_path):
    dataset = shop(manifest='notes = ["The bundles are the orders of 2 to 10 items among the latest 1 of 5."]')
    source = locate("shop", tmp_path, tmp_path)
    assert (dataset.curated, len(dataset.later_log), source.candidates, source.built_in) == (False, 0, "bundles", False)


def test_all_that_is_left_out_is_noted_whatever_the_order_of_rows(shop):
    tables = {
        "items": "item_id,image\na,\nb,https://example.invalid/b.jpg\na,\n",
        "bundles": "bundle_id,item_id\n1,a\n1,b\n1,b\nlone,a\nalso,b\n",
        "interactions": "user_id,item_id\nu,a\nu,old\nNA,older\n",
    }
    dataset = shop(**tables)
    assert (len(dataset.items), len(dataset.bundles), len(dataset.log)) == (2, 2, 1)
    for words in (
        "1 catalogue row",
        "web address",
        "1 row repeating",
        "one item: 'also', 'lone'",
        "'old', 'older'",
        "'NA'",
    ):
        assert sum(words in note for note in dataset.notes) == 1
    lines = {table: text.replace(",", ";").splitlines() for table, text in tables.items()}
    assert shop(**{table: "\r\n".join([rows[0], *rows[:0:-1]]) for table, rows in lines.items()}).notes == dataset.notes


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"items": "item_id\n"}, "lists no items"),
        ({"items": ITEMS + "007,Coffee,\n"}, "row 5: the item '007' has another title than in .*row 2"),
        ({"bundles": BUNDLES + "b,gone\n"}, "row 4: item_id 'gone' is not among the items"),
        ({"bundles": BUNDLES + "b,na\n"}, "'NA' is, but case"),
        ({"bundles": "bundle_id,item_id\n"}, "no bundle of two or more"),
        ({"bundles": "bundle_id,item_id\n1,7\n2,NA\n"}, "no bundle of two or more"),
        ({"interactions": "item_id,when\n7,1\n"}, "no column 'user_id' or 'order_id'"),
        ({"interactions": "item_id,user_id\nx,1\n"}, "No item of .* is among the items"),
        ({"manifest": "credits = 'x'"}, "credits: Extra inputs"),
        ({"manifest": "credit = "}, "not a readable TOML"),
        ({"manifest": "items.encoding = 'klingon'"}, "not an encoding"),
    ],
)
def test_a_bad_folder_gets_its_cause(shop, files, message):
    with pytest.raises(DataError, match=message):
        shop(**files)


def test_the_lines_that_errors_suggest_settle_a_folder(shop):
    files = {
        "items": "item_id,title\n007,Café\nNA,\n".encode("cp1252"),
        "interactions": "user_id,item_id,timestamp\nu,NA,02/01/1970\n",
    }
    manifest = "credit = 'Our shop'\n"
    for line in ('items.encoding = "cp1252"', 'interactions.date_order = "dmy"'):
        with pytest.raises(DataError, match=line):
            shop(**files, manifest=manifest)
        manifest += f"{line}\n"
    dataset = shop(**files, manifest=manifest)
    assert (dataset.items["title"][0], dataset.log["time"][0], dataset.notes) == ("Café", 86_400, ("Our shop",))


def test_a_table_may_be_in_any_one_format(shop, tmp_path, load_named):
    expected = shop().bundles
    pd.DataFrame({"bundle_id": [1, 1], "item_id": ["007", "NA"]}).to_parquet(tmp_path / "shop/Bundles.parquet")
    with pytest.raises(DataError, match="has both"):
        load_named("shop")
    (tmp_path / "shop/bundles.csv").unlink()
    assert load_named("shop").bundles.equals(expected)
    (tmp_path / "shop/items.csv").unlink()
    with pytest.raises(DataError, match=r"has no items\.csv"):
        load_named("shop")


def test_a_long_title_is_cut(shop):
    dataset = shop(items=f"item_id,title\n007,{'x' * 5000}\nNA,Cup\n")
    assert dataset.items["title"].tolist() == ["x" * 1000, "Cup"] and "Cut the title" in dataset.notes[0]


def test_new_items_resolve_images_beside_their_file_and_warn_of_missing_ones(write, caplog):
    image = write("new/a.png", b"")
    items = read_items(write("new/spring.csv", "id,name,description,photo\n1,Hat,Long prose,a.png\n2,Cap,,b.png\n"))
    assert items.values.tolist() == [["1", "Hat", "", str(image)], ["2", "Cap", "", ""]]
    assert "missing for 1 item" in caplog.text


def test_locating_by_name_and_by_path(shop, write, tmp_path, monkeypatch):
    shop(manifest="")
    write("shop/notes.txt", "")
    source = locate("shop", tmp_path, tmp_path)
    assert [path.name for path in source.tables()] == ["bundles.csv", "dataset.toml", "items.csv"]
    assert [name for name, _ in available(tmp_path)] == ["demo", "grocery", "clothing", "electronic", "food", "shop"]
    monkeypatch.chdir(tmp_path / "shop")
    assert locate(".", tmp_path / "none", tmp_path) == locate("../shop/", tmp_path / "none", tmp_path) == source
    for name, message in {"shpo": "'shop'", "Fod": "'food'", "a/b": "no folder", "items.csv": "data import"}.items():
        with pytest.raises(UserError, match=message):
            locate(name, tmp_path, tmp_path)


def test_locating_what_exists_imports_nothing_heavy(write, bundlerec_files, tmp_path):
    for name, text in bundlerec_files.items():
        write(f"bundlerec/food/{name}", text)
    locate("demo", tmp_path, tmp_path)
    script = (
        "import sys, pathlib; from bench.data.source import locate; here = pathlib.Path(sys.argv[1]);"
        "[locate(name, here, here).tables() for name in ('demo', 'food')];"
        "locate('demo', here, here).candidates;"
        "print({'pandas', 'pyarrow', 'PIL', 'httpx'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).strip() == "set()"
