import csv
import random
from collections import Counter, defaultdict

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from bench.data.importing import Export, import_export
from bench.errors import DataError
from cirp.files import digest_path

HEADER = "InvoiceNo,StockCode,Description,Quantity,InvoiceDate,CustomerID\n"
ORDERS = HEADER + "".join(
    f"{order},{item},{title},1,2024-01-{order + 10} 09:30:00,17850.0\n"
    for order in range(1, 6)
    for item, title in (("007", "=Tea"), ("NA", "Cup | <script>"))
)


def rows(path, *columns):
    with path.open(newline="", encoding="utf-8") as file:
        return [tuple(row[column] for column in columns) for row in csv.DictReader(file)]


@pytest.mark.parametrize("seed", range(5))
def test_the_split_agrees_with_a_plain_reading_of_the_rule(write, tmp_path, seed):
    rng = random.Random(seed)
    days = {f"o{n}": f"2024-03-{rng.randrange(1, 29):02}" for n in range(rng.randrange(50, 90))}
    lines = [
        (order, f"i{rng.randrange(40)}", rng.choice("xyz"), rng.choice([3, 1, 1, 1, 0, -2]), day, rng.choice(["", "u"]))
        for order, day in days.items()
        for _ in range(rng.randrange(1, 22))
    ]
    rng.shuffle(lines)
    orders = write("orders.csv", HEADER + "".join(",".join(map(str, line)) + "\n" for line in lines))
    import_export(Export(orders), tmp_path / "shop", exclude_items=["i0"])

    baskets, titles = defaultdict(set), defaultdict(Counter)
    for order, item, title, quantity, *_ in lines:
        if quantity > 0 and item != "i0":
            baskets[order].add(item)
            titles[item][title] += 1
    cutoff = sorted(days[order] for order in baskets)[len(baskets) * 4 // 5]
    bought = [(order, item) for order, items in baskets.items() for item in items]
    log = [(order, item) for order, item in bought if days[order] < cutoff]
    bundles = [(order, item) for order, item in bought if days[order] >= cutoff and 2 <= len(baskets[order]) <= 10]
    assert sorted(rows(tmp_path / "shop/interactions.csv", "order_id", "item_id")) == sorted(log)
    assert sorted(rows(tmp_path / "shop/bundles.csv", "order_id", "item_id")) == sorted(bundles)
    later = rows(tmp_path / "shop/later_interactions.csv", "order_id", "item_id")
    assert sorted(later) == sorted(set(bought) - set(log))
    commonest = {item: max(sorted(counts), key=counts.get) for item, counts in titles.items()}
    assert dict(rows(tmp_path / "shop/items.csv", "item_id", "title")) == commonest


def test_the_folder_loads_with_its_text_credit_and_report(run, load_named):
    extra = "1,POST,,1,2024-01-11,\n1,gift_10,,1,2024-01-11,\nC9,007,,-1,2024-01-12,\n2,na,,1,2024-01-12 09:30,\n"
    extra += "Total,,,9,,\n"
    report = run(ORDERS + extra, "--exclude-items", "POST, gift_*,TYPO", "--credit", "Our shop")
    for words in (
        "item = StockCode",
        "2 lines of excluded",
        "1 line of returns",
        "'NA / na'",
        "'TYPO'",
        "1 line without",
    ):
        assert words in report
    dataset = load_named("shop")
    assert dataset.items[["item_id", "title"]].values.tolist() == [
        ["007", "=Tea"],
        ["NA", "Cup | <script>"],
        ["na", ""],
    ]
    assert dataset.notes[0] == "Our shop" and list(dataset.notes[1:]) == report.splitlines()[1:-1]
    ordered = pd.Timestamp("2024-01-15 09:30").timestamp()
    assert dataset.bundles.values.tolist() == [[0, 0, 0, 4, ordered], [0, 1, 0, 4, ordered]]
    assert dataset.log["time"].max() == pd.Timestamp("2024-01-14 09:30").timestamp()
    assert dataset.later_log.values.tolist() == [[0, 0, 4, ordered], [1, 0, 4, ordered]] and not dataset.curated


def test_every_form_of_an_export_gives_the_same_folder(run, write, tmp_path):
    frame = pd.read_csv(write("o.csv", ORDERS), dtype={"StockCode": str}, keep_default_na=False, parse_dates=[4])
    frame.to_parquet(tmp_path / "o.parquet")
    frame.to_excel(tmp_path / "o.xlsx", index=False)
    european = "Umsätze\r\n\r\n" + frame.to_csv(sep=";", decimal=",", date_format="%d.%m.%Y %H:%M", index=False)
    milliseconds = frame.assign(InvoiceDate=frame["InvoiceDate"].dt.as_unit("ms").astype(int)).to_csv(sep="\t")
    renamed = ORDERS.replace(HEADER, "a,b,c,d,e,f\n")
    flags = ["--order", "A", "--item", "b", "--title", "c", "--quantity", "d", "--time", "e", "--user", "f"]
    forms = [[ORDERS], [tmp_path / "o.parquet"], [tmp_path / "o.xlsx"], [milliseconds], [renamed, *flags]]
    for number, form in enumerate([*forms, [european.encode("cp1252"), "--encoding", "cp1252"]]):
        run(*form, to=f"shop{number}")
        assert digest_path(tmp_path / f"shop{number}") == digest_path(tmp_path / "shop0")


@pytest.mark.parametrize(
    ("flags", "words", "bundle"),
    [(["--time", ""], "last orders count as the latest", "5"), (["--order", ""], "of one day", "17850 2024-01-15")],
)
def test_bundles_without_times_or_without_orders(run, tmp_path, flags, words, bundle):
    assert words in run(ORDERS, *flags)
    assert rows(tmp_path / "shop/bundles.csv", "bundle_id", "item_id") == [(bundle, "007"), (bundle, "NA")]
    assert len(rows(tmp_path / "shop/interactions.csv", "item_id")) == 8


def test_a_line_without_a_time_takes_that_of_its_order(run, tmp_path):
    report = run(ORDERS + "5,third,,1,,\n6,lost,,1,,\n")
    assert rows(tmp_path / "shop/bundles.csv", "item_id") == [("007",), ("NA",), ("third",)]
    assert "1 line without a time" in report


def test_curated_bundles_keep_the_whole_log_and_report_what_they_lose(run, write, load_named):
    bundles = write("sets.csv", "Set,Code\nA,007\nA,NA\nA,ghost\nB,007\n")
    report = run(ORDERS, "--bundles", bundles, "--bundle", "set", "--bundles-item", "code")
    assert "nor the catalogue: 'ghost'" in report and "of one item: 'B'" in report
    dataset = load_named("shop")
    assert (len(dataset.bundles), len(dataset.log)) == (2, 10)
    assert dataset.curated and dataset.later_log.empty


def test_a_catalogue_brings_titles_and_images_from_files_and_addresses(
    run, write, server, picture, load_named, tmp_path
):
    sideways = Image.Exif()
    sideways[0x0112] = 6
    write("export/a.jpg", picture((0, 255, 255, 0), (600, 300), "CMYK", "JPEG", exif=sideways))
    write("export/bad.jpg", b"no image")
    server.files = {"/b.png": picture((0, 0, 0, 0), mode="RGBA")}
    catalogue = (
        f"id,name,photo\n007,,a.jpg\nweb,Web,{server.url}/b.png\nx,,{server.url}/dead.png\ny,,bad.jpg\nz,,lost.jpg\n"
    )
    report = run(ORDERS, "--catalogue", write("export/products.csv", catalogue))
    for words in ("lacks: 'NA'", "stored: 1, dead link: 1", "large for 1 item: 'y'", "missing for 1 item: 'z'"):
        assert words in report
    items = load_named((tmp_path / "shop").rename(tmp_path / "moved")).items.set_index("item_id")
    assert items["title"].tolist() == ["=Tea", "Cup | <script>", "Web", "", "", ""]
    assert items.index[items["image"] != ""].tolist() == ["007", "web"]
    with Image.open(items["image"]["007"]) as upright, Image.open(items["image"]["web"]) as clear:
        assert upright.size == (256, 512) and upright.getpixel((9, 9)) == pytest.approx((255, 0, 0), abs=3)
        assert clear.getpixel((9, 9)) == (255, 255, 255)
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize(("kind", "white"), [("float32", 1), ("float32", 255), ("int32", 255), ("int32", 65_535)])
def test_an_image_of_floats_or_wide_integers_keeps_its_greys(run, write, load_named, tmp_path, kind, white):
    Image.fromarray(np.tile(np.linspace(0, white, 64), (64, 1)).astype(kind)).save(tmp_path / "ramp.tif")
    run(ORDERS, "--catalogue", write("products.csv", "sku,image\n007,ramp.tif\n"))
    with Image.open(load_named("shop").items["image"][0]) as stored:
        assert np.asarray(stored)[0, :, 0] == pytest.approx(np.linspace(0, 255, 64), abs=3)


def test_an_import_that_cannot_reach_its_images_resumes(run, write, server, picture, tmp_path):
    server.files = {f"/{name}": picture() for name in "abc"}
    server.faults = {"/a": [500] * 4, "/b": [500] * 4}
    catalogue = write("products.csv", "sku,image\nNA,\n" + "".join(f"{name},{server.url}/{name}\n" for name in "abc"))
    with pytest.raises(DataError, match="unreachable: 2"):
        run(ORDERS, "--catalogue", catalogue)
    assert not (tmp_path / "shop").exists()
    assert "3 with an image" in run(ORDERS, "--catalogue", catalogue)
    assert server.asked["/c"] == 1


@pytest.mark.parametrize(
    ("orders", "flags", "message"),
    [
        (ORDERS, ["--user", "Buyer"], "no column 'Buyer'.*'CustomerID'.*--user"),
        (ORDERS.replace("StockCode", "Thing"), [], "holds the item.*'Thing'.*--item"),
        ("sku,title\na,b\n", [], "holds the order.*--order.*--user"),
        ("sku,user\na,u\nb,u\n", [], "neither orders nor times"),
        ("sku,order\na,1\nb,1\n", [], "no order comes before"),
        ("sku,order\na,1\nb,2\n", [], "none of the latest 20% has 2 to 10"),
        ("sku,order,date\na,1,01/02/2024\n", [], "--date-order"),
        ("a\nb\nc\nd\ne\n", ["--baskets"], "none of the latest 20% has 2 to 10"),
        (ORDERS, ["--item", ""], "--item cannot be empty"),
        (ORDERS, ["--exclude-items", "*"], "no purchases"),
        (ORDERS, ["--catalogue", "absent.csv"], "There is no file"),
    ],
)
def test_a_bad_export_gets_its_cause_and_leaves_nothing(run, tmp_path, orders, flags, message):
    with pytest.raises(DataError, match=message):
        run(orders, *flags)
    assert [path.name for path in tmp_path.iterdir()] == ["orders.csv"]
