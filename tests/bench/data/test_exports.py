"""One invented shop, written as other systems export it. Every form must give the same orders back."""

import random
import zipfile

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from bench.errors import DataError

NAMES = ["Oak Tray", "Linen Napkin", "Clay Mug", "Brass Spoon", "Tea Tin", "Wool Coaster", "Glass Jug", "Cork Mat"]
RNG = random.Random(0)
BASKETS = [RNG.sample(range(8), RNG.randrange(2, 5)) for _ in range(20)]
SHOP = pd.DataFrame(
    [
        (f"{1001 + order}", f"c{order // 2 % 7}", pd.Timestamp(2024, 3, 1 + order, 10), f"K{item}", NAMES[item], line)
        for order, basket in enumerate(BASKETS)
        for line, item in enumerate(basket, 1)
    ],
    columns=["order", "user", "time", "sku", "name", "line"],
).assign(price=lambda shop: shop["sku"].str[1] + ".50", serial=lambda shop: 70_000 + shop.index)
FIRST = SHOP["line"] == 1
PLAIN = SHOP[["order", "time", "sku"]]


def export(newest_first=True, **columns):
    """Headers, with `_` for a space, and the column of SHOP or the values under each."""
    table = pd.DataFrame(index=SHOP.index)
    for header, source in columns.items():
        table[header.replace("_", " ")] = SHOP[source] if isinstance(source, str) and source in SHOP else source
    return table.loc[SHOP.sort_values("order", ascending=not newest_first, kind="stable").index]


@pytest.fixture
def check(load_named):
    """That the log has the first 16 orders and the bundles are the last 4."""

    def check(baskets=BASKETS, titles=False, users=None):
        dataset = load_named("shop")
        numbers = [NAMES.index(name) if name in NAMES else int(name[-1]) for name in dataset.items["item_id"]]

        def sets(table, *keys):
            return sorted(
                sorted(numbers[item] for item in rows["item"]) for _, rows in table.fillna(0).groupby([*keys])
            )

        cut = len(baskets) * 4 // 5
        assert sets(dataset.bundles, "bundle") == sorted(map(sorted, baskets[cut:]))
        assert sets(dataset.log, "order", "user", "time") == sorted(map(sorted, baskets[:cut]))
        assert not titles or dataset.items["title"].tolist() == [NAMES[number] for number in numbers]
        assert users is None or dataset.log["user"].max() + 1 == users
        return dataset

    return check


FORMS = {
    "shopify": export(
        Name="#" + SHOP["order"],
        Email=SHOP["user"] + "@example.invalid",
        Financial_Status=FIRST.map({True: "paid", False: ""}),
        Paid_at=(SHOP["time"] + pd.Timedelta(hours=1)).where(FIRST),
        Created_at=SHOP["time"].dt.strftime("%Y-%m-%d %H:%M:%S -0500"),
        Lineitem_quantity=1,
        Lineitem_name="name",
        Lineitem_sku="sku",
        Billing_Name=SHOP["user"].where(FIRST),
        Cancelled_at="",
        Id=("5" + SHOP["order"]).where(FIRST),
        Receipt_Number="",
        Tax_1_Name="VAT",
        Tax_2_Name="",
    ),
    "woocommerce": export(
        Order_Number="order",
        Order_Status="Completed",
        Order_Date="time",
        **{"Email_(Billing)": "user", "Item_#": "line"},
    ).assign(**{"SKU": SHOP["sku"], "Item Name": SHOP["name"], "Quantity (- Refund)": 1}),
    "a line's own id": export(
        Order_ID="order", Item_ID="serial", SKU="sku", Item_Name="name", Buyer="user", Day="time"
    ),
    "amazon": export(
        **{"amazon-order-id": "order", "merchant-order-id": "", "order-item-id": "serial", "purchase-date": "time"},
        **{"last-updated-date": "2024-04-01", "buyer-email": "user", "sku": "sku", "product-name": "name"},
    ),
    "magento": export(
        increment_id="order", created_at="time", customer_email="user", item_id="serial", sku="sku", name="name"
    ),
    "a till": export(
        Date=SHOP["time"].dt.strftime("%m/%d/%Y"),
        Time="10:00:00",
        Item="name",
        Transaction_ID="order",
        Customer_ID="user",
    ).assign(Gross=SHOP["price"]),
    "unknown names": export(Ticket_No="order", Wann="time", ProductSKU="sku", Name="name", Household_Key="user"),
    "names alone": export(BillNo="order", Itemname="name", Price="price", Date="time", CustomerID="user"),
    "merged cells": export(
        **{column: SHOP[column].where(FIRST) for column in ("order", "time", "user")}, sku="sku", title="name"
    ),
    "reviews": export(reviewerID="user", asin="sku", item_name="name", overall=SHOP["line"]).assign(
        unixReviewTime=SHOP["time"].dt.as_unit("s").astype(int), reviewTime=SHOP["time"].dt.strftime("%m %d, %Y")
    ),
    "prestashop": export(
        **{"id order detail": "serial", "id order": "order", "id customer": "user", "id product": "sku"},
        **{"product name": "name", "date upd": "2024-04-01", "date add": "time"},
    ),
    "ebay": export(
        Order_Number="order",
        Buyer_Username="user",
        Item_Number="sku",
        Item_Title="name",
        Sale_Date=SHOP["time"].dt.strftime("%b-%d-%y"),
    ),
    "german": export(
        Bestellnummer="order",
        Lieferdatum="2024-04-01",
        Bestelldatum=SHOP["time"].dt.strftime("%d.%m.%Y"),
        Kundennummer="user",
        Artikelnummer="sku",
        Bezeichnung="name",
    ),
    "a customer's own date under its own name": export(
        order="order", user="user", customer_created_at=SHOP["time"].iloc[::-1].array, sold="time", item="name"
    ),
    "french": export(
        **{"N° de commande": "order", "Date de livraison": "2024-04-01", "Date de commande": "time"},
        **{"Client": "user", "Référence produit": "sku", "Désignation": "name"},
    ),
    "a customer's own date, title and province": export(
        order="order",
        client_no="user",
        Account_Code=SHOP["line"],
        created_at="2020-01-0" + SHOP["user"].str[1].replace("0", "9"),
        processed_at="time",
        Title="Mx",
        ship_state="PV",
        sku="sku",
        prod_name="name",
    ),
    "recbole": export(
        **{"user_id:token": "user", "item_id:token": "sku", "title:token": "name"},
        **{"timestamp:float": SHOP["time"].dt.as_unit("s").astype(int)},
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_an_export_that_runs_newest_first_needs_no_flags(run, check, form):
    report = run(FORMS[form])
    check(titles=True, users=7)
    assert all(header in report for header in FORMS[form]), "each column is listed, as used or as not used"


def test_without_times_the_orders_numbers_show_the_latest_unless_the_file_runs_forwards(run, check, write):
    table = export(order="2024-" + SHOP["order"], sku="sku")
    early = table["order"] < "2024-1011"
    assert "falling numbers" in run(table[early], write("late.csv", table[~early].to_csv(index=False)))
    check()
    assert "scattered lines" in run(table.sort_values("sku"), "--overwrite")
    check()


def test_bigcommerces_packed_orders_need_no_flags(run, check):
    details = "Product ID: 1, Product Qty: 1, Product SKU: " + SHOP["sku"] + ", Product Name: " + SHOP["name"]
    packed = (details + ", Product Weight: 1").groupby(SHOP["order"]).transform("|".join)
    run(export(Order_ID="order", Order_Date="time", Product_Details=packed).drop_duplicates())
    check(titles=True)


def test_the_orders_date_stands_where_each_customer_orders_once(run, check):
    run(
        export(
            order="order",
            user="c" + SHOP["order"],
            date="time",
            sku="sku",
            Event="2020-01-0" + SHOP["line"].astype(str),
        )
    )
    check()


def test_a_column_may_serve_twice(run, check):
    table = export(Date=SHOP["time"].dt.date, Store="S1", Receipt="1", item_name="name")
    run(table, "--order", "Store", "--order", "Date", "--order", "Receipt", "--title", "item name")
    check(titles=True)


def test_an_id_that_several_orders_share_is_reported(run):
    assert "Found" not in run(PLAIN)
    assert "1 order with several customers or days: '1001'" in run(PLAIN.replace("1009", "1001"), "--overwrite")


def test_lines_without_a_product_id_are_no_product(run, check):
    fees = PLAIN[FIRST].assign(sku="NULL", title="Tip")
    assert "no id: 'Tip'. --item 'title'" in run(pd.concat([PLAIN.assign(title=SHOP["name"]), fees]))
    check(titles=True)


@pytest.mark.parametrize(
    ("table", "message", "flags"),
    [
        (
            export(order="order", Item_ID="serial", Ding="sku"),
            "'Item ID' hardly ever.*could: 'Ding'",
            ["--item", "Ding"],
        ),
        (export(order="order", Ding="sku", title="name"), "apart: 'Ding', 'title'", ["--item", "Ding"]),
        (export(Beleg="order", user="user", date="time", sku="sku"), "could: 'Beleg'", ["--order", "Beleg"]),
        (export(order_id="serial", user="user", date="time", sku="sku"), "nearly every line", ["--order", ""]),
        (
            export(order="order", sku="sku", Wann=SHOP["time"].dt.as_unit("s").astype(int)),
            "holds the time.*could: 'Wann'",
            ["--time", "Wann"],
        ),
        (
            export(order="order", sku="sku", Wann=SHOP["order"].astype(int) + 44_000),
            "holds the time.*could: 'Wann'",
            ["--time", "Wann", "--time-unit", "days"],
        ),
        (
            export(
                user="user", date="time", products=SHOP.groupby("order")["sku"].transform(";".join)
            ).drop_duplicates(),
            "several items in a cell.*--item-separator ';'",
            ["--item-separator", ";"],
        ),
        (export(order="order", sku="sku", Ship_Date="time"), "'Ship Date'.*--time", ["--time", "ship date"]),
        (
            export(
                order="order", sku="sku", A="time", B=pd.Timestamp(2020, 1, 1) - (SHOP["time"] - SHOP["time"][20]).abs()
            ),
            "differ: 'A', 'B'",
            ["--time", "A"],
        ),
        (
            export(Receipt_ID=SHOP["order"].str[-1], Till=SHOP["order"].str[:-1], date="time", sku="sku"),
            "'Receipt ID' groups lines of different days",
            ["--order", "Till", "--order", "Receipt ID"],
        ),
    ],
)
def test_what_the_values_do_not_settle_stops_until_a_flag_does(run, check, table, message, flags):
    with pytest.raises(DataError, match=message):
        run(table)
    run(table, *flags)
    check()


@pytest.mark.parametrize(
    ("header", "gone", "kept", "on_first_line"),
    [
        ("Status", "Cancelled", "Shipped", False),
        ("Financial Status", "voided", "partially_refunded", True),
        ("post_status", "wc-failed", "wc-completed", False),
        ("Cancelled at", "2024-04-01 09:00:00", "", True),
        ("is_canceled", "TRUE", "FALSE", False),
        ("Stage", "canceled", "done", False),
        ("event_type", "view", "purchase", False),
        ("event_name", "view_item", "purchase", False),
        ("status", "CANCELLED_BY_BUYER", "return_window_closed", False),
        ("type", "Refund", "Draft", False),
        ("Bestellstatus", "Storniert", "Versendet", False),
        ("Statut", "Annulée", "Livrée", False),
    ],
)
def test_what_was_not_sold_is_left_out(run, check, header, gone, kept, on_first_line):
    states = (SHOP["order"].astype(int) % 4 == 0).map({True: gone, False: kept})
    table = PLAIN.assign(**{header: states.where(FIRST | (not on_first_line)), "Subscription status": "cancelled"})
    assert "of no sale" in run(table)
    check([basket for order, basket in enumerate(BASKETS, 1001) if order % 4])
    run(table, "--status", "", "--overwrite")
    check()


def test_a_shops_own_statuses_are_shown_and_can_be_excluded(run, check):
    table = PLAIN.assign(current_state=SHOP["order"].astype(int) % 4)
    assert "Counted as sales: current_state '0', '1', '2', '3'" in run(table)
    with pytest.raises(DataError, match=r"has '9'.*--status"):
        run(table, "--exclude-status", "9", "--overwrite")
    run(table, "--exclude-status", "0", "--overwrite")
    check([basket for order, basket in enumerate(BASKETS, 1001) if order % 4])


@pytest.mark.parametrize("guest", ["0", "Walk-in Customer"])
def test_guests_who_share_an_id_are_not_one_customer(run, check, guest):
    run(PLAIN.assign(customer_id=SHOP["user"].where(SHOP["user"].isin(["c1", "c2"]), guest)))
    check(users=2)


def test_several_files_sheets_and_archives_are_one_table(run, check, write, tmp_path):
    late = PLAIN[PLAIN["order"] > "1010"].rename(columns=str.upper).assign(Note="")
    halves = {"late": late, "early": PLAIN[PLAIN["order"] <= "1010"].assign(Note="")}
    with pd.ExcelWriter(tmp_path / "o.xlsx") as book, zipfile.ZipFile(tmp_path / "o.zip", "w") as archive:
        for name, table in (halves | {"totals": pd.DataFrame({"sku": ["K1"], "sold": [9]})}).items():
            table.to_excel(book, sheet_name=name, index=False)
            archive.write(write(f"{name}.csv", table.to_csv(index=False)), f"export/{name}.csv")
    late.to_json(tmp_path / "late.jsonl", orient="records", lines=True, date_format="iso")
    book, early = tmp_path / "o.xlsx", tmp_path / "early.csv"
    for arguments in (
        [book],
        [book, "--sheet", "early", "--sheet", "late"],
        [tmp_path / "o.zip"],
        [early, tmp_path / "late.jsonl"],
    ):
        run(*arguments, "--overwrite")
        check()
    with pytest.raises(DataError, match=r"late\.csv, row 3: time 'soon'"):
        run(early, write("late.csv", "order,time,sku\n9,2024-01-01,K1\n9,soon,K2\n"), "--overwrite")
    with pytest.raises(DataError, match="different columns: date, time"):
        run(early, write("late.csv", "order,date,sku,Note\n9,2024-01-01,K1,\n"), "--overwrite")


def test_a_sheet_of_returns_is_not_taken_for_more_orders_and_an_unread_sheet_is_named(run, tmp_path):
    for second, table in {"Returns": PLAIN, "Rest": PLAIN.set_axis(list("abc"), axis=1)}.items():
        with pd.ExcelWriter(tmp_path / f"{second}.xlsx") as book:
            PLAIN.to_excel(book, sheet_name="Sales", index=False)
            table.to_excel(book, sheet_name=second, index=False)
    with pytest.raises(DataError, match=r"'Sales'.*'Returns'.*--sheet"):
        run(tmp_path / "Returns.xlsx")
    assert "Not read for this: sheet 'Rest'" in run(tmp_path / "Rest.xlsx")


def test_order_headers_join_on_the_id_and_keep_their_own_status(run, check, write):
    numbers = SHOP["order"].astype(int)
    states = (numbers % 4 == 0).map({True: "cancelled", False: "paid"})
    headers = export(invoice_number=2021 - numbers, id="order", date="time", status=states).drop_duplicates()
    run(
        export(order_id="order", sku="sku", status="ok"), "--order-headers", write("h.csv", headers.to_csv(index=False))
    )
    check([basket for order, basket in enumerate(BASKETS, 1001) if order % 4])


def test_order_headers_in_a_file_of_their_own(run, check, write):
    lines = export(order_id="order", order_item_id="line", product_id="sku").sample(frac=1, random_state=0)
    headers = export(id="order", customer_id="user", order_purchase_timestamp="time", order_approved_at="2024-04-01")
    assert "--order-headers" in run(lines)
    run(lines, "--order-headers", write("headers.csv", headers.drop_duplicates().to_csv(index=False)), "--overwrite")
    check(users=7)


def rows(cell, separator=",", first=lambda order: []):
    return "".join(separator.join([*first(order), *map(cell, basket)]) + "\n" for order, basket in enumerate(BASKETS))


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        (rows(NAMES.__getitem__), []),
        (rows(NAMES.__getitem__, ";"), ["--baskets"]),
        ("Baskets of March\nAll tills\n\n" + rows(NAMES.__getitem__), []),
        ("0,1,2,3\n" + rows(NAMES.__getitem__), ["--baskets"]),
        (rows(str, " "), []),
        (rows(str, " ", lambda order: [str(order)]), []),
        (rows("K{}".format, ",", lambda order: [f"2024-03-{order + 1:02}"]), []),
        ("Item(s),Item 1,Item 2,Item 3,Item 4\n" + rows(NAMES.__getitem__, ",", lambda _: ["3"]), []),
        (
            "order_id,line_item_1,line_item_2,line_item_3,line_item_4\n"
            + rows("name:Thing|product_id:{0}|sku:K{0}|quantity:1".format, ",", lambda order: [str(order)]),
            [],
        ),
        ("order;products\n" + rows("K{}".format, ", ", lambda order: [f"{order};"]), ["--item-separator", ","]),
        (SHOP[["order", "sku"]].to_csv(header=False, index=False, sep="\t"), []),
        (SHOP[["user", "sku", "time"]].sort_values("user").to_csv(header=False, index=False), []),
        (SHOP[["sku", "price", "order"]].to_csv(header=False, index=False), ["--item", "1", "--order", "3"]),
    ],
    ids=range(13),
)
def test_baskets_in_rows_and_files_without_a_header(run, check, text, flags):
    run(text, *flags)
    check()


def test_a_first_row_of_data_is_never_taken_for_a_header(run, write, load_named):
    log, bundles = "0\t10\n0\t11\n1\t10\n1\t12\n2\t11\n", write("sets.txt", "0\t10\n0\t12\n1\t11\n1\t12\n")
    with pytest.raises(DataError, match="seems to have no header"):
        run(log, "--bundles", bundles, "--item", "10", "--user", "0")
    with pytest.raises(DataError, match="Give their numbers to --item"):
        run("0\t10\n1\t10\n0\t11\n2\t11\n", "--bundles", bundles)
    run(log, "--bundles", bundles)
    dataset = load_named("shop")
    assert dataset.log[["user", "item"]].values.tolist() == [[0, 0], [0, 1], [1, 0], [1, 2], [2, 1]]
    assert dataset.bundles[["bundle", "item"]].values.tolist() == [[0, 0], [0, 2], [1, 1], [1, 2]]


def test_a_separator_for_the_bundles_leaves_the_orders_as_they_are(run, write, load_named):
    sets = write("sets.csv", "bundle,items\nA,K1+K2\nB,K2+K3\n")
    run(export(user="user", date="time", sku="sku"), "--bundles", sets, "--item-separator", "+")
    dataset = load_named("shop")
    assert len(dataset.bundles) == 4 and (dataset.log["order"] == -1).all()


def test_pairs_of_items_are_not_taken_for_a_bundle_and_its_item(run, write):
    with pytest.raises(DataError, match="Cannot tell what the columns"):
        run(PLAIN, "--bundles", write("sets.csv", "K1,K2\nK1,K3\nK2,K4\nK2,K3\n"))


def test_a_place_within_a_bundle_is_no_order(run, write):
    assert "Not used: order" in run(PLAIN, "--bundles", write("sets.csv", "bundle_sku,order,sku\nA,1,K1\nA,2,K2\n"))


def test_the_test_share_and_the_bundles_sizes_can_be_chosen(run, load_named):
    run(PLAIN, "--test-share", "0.35", "--min-size", "3", "--max-size", "3")
    dataset = load_named("shop")
    assert dataset.log["order"].nunique() == 13
    assert dataset.bundles["bundle"].value_counts().tolist() == [3 for basket in BASKETS[13:] if len(basket) == 3]
    for flags in (["--test-share", "20"], ["--min-size", "1"], ["--min-size", "5", "--max-size", "4"]):
        with pytest.raises(DataError, match=flags[0]):
            run(PLAIN, *flags, "--overwrite")


@pytest.fixture
def content(run, write, picture, load_named):
    """Each item's title, category and the colour of its image, after an import with this catalogue."""

    def content(catalogue, *flags, orders=PLAIN):
        for colour in ("red", "lime", "blue"):
            write(f"{colour}.png", picture(colour))
        report = run(orders, "--catalogue", write("products.csv", catalogue), *flags)
        items = load_named("shop").items.set_index("item_id")
        items["image"] = [path and "rgb"[np.asarray(Image.open(path))[0, 0].argmax()] for path in items["image"]]
        return items.apply(tuple, axis=1).to_dict(), report

    return content


def test_shopifys_variants_inherit_from_their_product(content):
    items, report = content(
        "Handle,Title,Product Category,Type,Variant SKU,Image Src,Variant Image\n"
        "tray,Tray,,Table,K1,red.png,\ntray,,,,K2,blue.png,\ntray,,,,K3,,lime.png\ntray,,,,,lime.png,\n"
        "mug,Mug,,Kitchen,K4,,\nnote,Gift Note,,Extras,,,\n"
    )
    assert [items[f"K{n}"] for n in (1, 2, 3)] == [("Tray", "Table", colour) for colour in "rrg"]
    assert (
        items["K4"] == ("Mug", "Kitchen", "")
        and "1 product of the catalogue whose Variant SKU is blank: 'Gift" in report
    )


@pytest.mark.parametrize(
    ("orders", "key"), [(PLAIN, "K{}"), (export(order="order", product_id=SHOP["sku"].str[1]), "{}")]
)
def test_woocommerces_variations_inherit_from_their_product(content, orders, key):
    items, _ = content(
        "ID,Type,SKU,Name,Description,Categories,Images,Parent\n"
        '1,variable,K1,Tray,Prose,"Home > Table, Oak\\, ash","red.png, blue.png",\n2,variation,K2,Tray - S,,,,K1\n'
        "3,variation,K3,,,,lime.png,id:1\n",
        orders=orders,
    )
    category = "Home > Table | Oak, ash"
    expected = [("Tray", category, "r"), ("Tray - S", category, "r"), ("Tray", category, "g")]
    assert [items[key.format(n)] for n in (1, 2, 3)] == expected


def test_titles_and_categories_are_joined_from_several_columns(content):
    flags = ["--title", "brand", "--title", "kind", "--title", "size", "--category", "department", "--category", "kind"]
    items, _ = content(
        "Nummer,brand,kind,size,department\nK1,Acme,Tray,L,Home\nK2,,Mug,,Home\nK3,,,,\nK4,,,,\n", *flags
    )
    assert (items["K1"], items["K2"]) == (("Acme Tray L", "Home > Tray", ""), ("Mug", "Home > Mug", ""))


def test_magentos_translations_and_kind_of_listing_are_not_used(content):
    items, _ = content(
        "sku,store_view_code,name,product_type,base_image\nK1,,Tray,simple,red.png\nK1,de,Tablett,simple,\n"
    )
    assert items["K1"] == ("Tray", "", "r")


def test_catalogues_in_two_folders_cannot_share_their_images_paths(content, write):
    with pytest.raises(DataError, match="different folders"):
        content("sku,image\nK1,red.png\n", "--catalogue", write("more/products.csv", "sku,image\nK2,red.png\n"))


def test_a_catalogue_of_other_ids_is_refused(content):
    with pytest.raises(DataError, match=r"could: 'sku'.*--catalogue-item"):
        content("id,sku\n" + "".join(f"{n},K{n}\n" for n in range(8)), "--catalogue-item", "id")


def test_a_catalogue_and_curated_bundles_need_no_orders(run, write, load_named):
    catalogue = write("products.csv", "id,sku,name\n1,K1,Tray\n2,K2,Mug\n3,K3,Jug\n")
    run(None, "--catalogue", catalogue, "--bundles", write("rooms.csv", "Room,SKU\nHall,K1\n,K2\nDen,K2\n,K3\n"))
    dataset = load_named("shop")
    assert dataset.bundles[["bundle", "item"]].values.tolist() == [[0, 0], [0, 1], [1, 1], [1, 2]]
    assert dataset.items["title"].tolist() == ["Tray", "Mug", "Jug"] and dataset.log.empty and dataset.curated
