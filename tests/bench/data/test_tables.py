import csv
import datetime
import gzip
import io
import random
import zipfile

import openpyxl
import pandas as pd
import pytest

from bench.data.importing.lines import quantity_signs
from bench.data.options import ReadOptions
from bench.data.tables import read_table, reading, write_table
from bench.errors import DataError

ROWS = [["007", "Crème brûlée"], ["NA", "Mug, large"], ["17850", '12" plate']]
CLEAN = 'item_id,title\n007,Crème brûlée\nNA,"Mug, large"\n17850,"12"" plate"\n'


def read(path, **options):
    return read_table(path, ["item_id"], ["title"], options=ReadOptions(**options, flag_prefix="--")).values.tolist()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,\n   \n"),
        CLEAN.replace("item_id,title", " Item ID , TITLE"),
        CLEAN.replace("item_id,title", "SKU,Product name"),
        CLEAN.replace("17850", "17850.0"),
        CLEAN.replace("NA,", "NA , "),
        CLEAN.replace("e b", "e\u00a0b"),
        CLEAN.replace("NA,", "item_id,title\nNA,"),
        CLEAN.replace("title", "title,,"),
        CLEAN.replace("\n", ",\n").replace("title,", "title"),
        'Products, spring\n\n"Exported\nby Ann"\n' + CLEAN,
        "\n\n" + CLEAN,
        'sep=;\nitem_id;title\n007;Crème brûlée\nNA;Mug, large\n17850,0;12" plate',
        'title\tprice\titem_id\nCrème brûlée\t1,50\t007\nMug, large\t2\tNA\n12" plate\t\t17850\n',
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(write, text):
    assert read(write("items.csv", text)) == ROWS


def test_every_format_gives_the_same_text(write, tmp_path):
    frame = pd.DataFrame(ROWS, columns=["item_id", "title"])
    frame.to_parquet(tmp_path / "items.parquet")
    frame.to_excel(tmp_path / "items.xlsx", startrow=2, startcol=3, index=False)
    assert read(tmp_path / "items.parquet") == read(tmp_path / "items.xlsx") == ROWS
    assert read(write("items.CSV.GZ", gzip.compress(CLEAN.encode()))) == ROWS


@pytest.mark.parametrize("seed", range(30))
def test_whatever_the_csv_module_writes_comes_back(tmp_path, seed):
    rng = random.Random(seed)
    letters = 'ab é,;\t|"\\' + "\n" * (seed % 2)
    rows = [[f"i{n}", f"<{''.join(rng.choices(letters, k=rng.randrange(9)))}>"] for n in range(rng.randrange(1, 70))]
    with (tmp_path / "t.csv").open("w", newline="", encoding="utf-8") as file:
        style = {"delimiter": rng.choice(",;\t|"), "quoting": rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])}
        csv.writer(file, **style).writerows([["item_id", "title"], *rows])
    assert read(tmp_path / "t.csv") == rows


def test_formulas_stay_text_in_a_written_table_and_come_back_unchanged(tmp_path):
    titles = ["=1+1", "+x", "-10% off", "@home", "'=quoted", "''=twice", "'tis", "a | b", "<script>", "two\nlines"]
    write_table(pd.DataFrame({"item_id": titles, "title": titles}), tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="") as file:
        assert not [cell for row in csv.reader(file) for cell in row if cell[0] in "=+-@"]
    assert read(tmp_path / "t.csv") == [[title, title] for title in titles]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_until_it_is_named(write, encoding):
    path = write("items.csv", CLEAN.encode(encoding))
    with pytest.raises(DataError, match=f"not utf-8 text.*--encoding {encoding}"):
        read(path)
    assert read(path, encoding=encoding) == ROWS


def test_a_bad_byte_far_into_the_file_is_found(write):
    with pytest.raises(DataError, match="--encoding"):
        read(write("items.csv", b"item_id,title\n" + b"1,plain\n" * 9000 + b"2,caf\xe9\n"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "is empty"),
        ("t.csv", "code,title\n1,a\n", "no column 'item_id'. It has: 'code', 'title'"),
        ("t.csv", "item_id,Item ID\n1,2\n", "two columns"),
        ("t.csv", "item_id,title\n1,a\n\n,b\n", "row 4: item_id is blank"),
        ("t.csv", "item_id,title\n1,a\n2,Mug, large\n", "row 3: it has 3 cells"),
        ("t.csv", "item_id,title,image\n1,a,\n2,Mug, large,\n", "row 3: it has 4 cells"),
        ("t.csv", 'item_id,title\n1,"open\n2,b\n3,c\n', "line 2: a quoted value"),
        ("t.csv", 'item_id,title\n1,"open\n2,b\n3,"c"\n', "line 2: a quoted value"),
        ("t.csv", "item_id\n4.00638E+12\n", "row 2.*spreadsheet has rounded"),
        ("t.csv.gz", gzip.compress(CLEAN.encode())[:-9], "Cannot read"),
        ("t.csv.gz", CLEAN, "Cannot read"),
        ("t.parquet", CLEAN, "not a Parquet file"),
        ("t.xlsx", CLEAN, "not a readable workbook"),
        ("t.xls", CLEAN, "not a readable workbook"),
        ("t.zip", CLEAN, "Cannot read"),
        ("t.json", '[{"item_id": 1}]', "one object on each line"),
        ("t.csv", "1,2\n3,4\n", "seems to have no header"),
        ("t.csv", "item_id\n1e+17\n", "rounded"),
        ("t.csv", "item_id\n12345678901234568.0\n", "rounded"),
        ("t.csv", f"item_id\n{'x' * 1001}\n", "too long for an id"),
    ],
)
def test_a_bad_file_gets_its_cause(write, name, content, message):
    with pytest.raises(DataError, match=message):
        read(write(name, content))


def test_one_known_name_is_a_header(write):
    assert read(write("t.csv", "sku,\nK1,5\nK2,7\n")) == [["K1"], ["K2"]]


def test_a_header_alone_is_an_empty_table(write):
    assert read(write("t.csv", "item_id,title")) == []


def test_a_workbook_reads_as_it_looks(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("March")
    for row in (
        ["item_id", "title"],
        [7, "=Best lamp"],
        [17850.0, datetime.datetime(2024, 1, 2, 9)],
        [None, None],
        ["x"],
    ):
        sheet.append(row)
    sheet["A2"].number_format = "000"
    book.save(tmp_path / "t.xlsx")
    expected = [["007", "=Best lamp"], ["17850", "2024-01-02 09:00:00"], ["x", ""]]
    assert read(tmp_path / "t.xlsx") == expected

    book.copy_worksheet(sheet)
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(DataError, match=r"several sheets.*--sheet NAME"):
        read(tmp_path / "t.xlsx")
    assert read(tmp_path / "t.xlsx", sheets=("March",)) == expected


def test_a_formula_without_a_result_is_an_error_where_it_is_needed(tmp_path):
    book = openpyxl.Workbook()
    book.create_chartsheet("Chart").add_chart(openpyxl.chart.BarChart())
    for row in (["item_id", "total", "title"], *(["a", "=A2*2", "Mug"] for _ in range(120))):
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    assert read(tmp_path / "t.xlsx") == [["a", "Mug"]] * 120
    book.active.append(["b", 1, "=UPPER(C2)"])
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(DataError, match="row 122: title is a formula without a stored result"):
        read(tmp_path / "t.xlsx")


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_long_ids_are_refused_where_a_number_has_lost_their_digits(tmp_path, suffix):
    def saved(ids):
        table, path = pd.DataFrame({"item_id": ids}), tmp_path / f"t.{suffix}"
        table.to_excel(path, index=False) if suffix == "xlsx" else table.to_parquet(path)
        return path

    ids = ["12345678901234567", "12345678901234568"]
    assert read(saved(ids)) == [[ids[0]], [ids[1]]]
    assert read(saved([999_999_999_999_999.0])) == [["999999999999999"]]
    with pytest.raises(DataError, match="has rounded"):
        read(saved(list(map(float, ids))))


@pytest.mark.parametrize("suffix", ["csv.gz", "zip", "xlsx"])
def test_a_file_that_unpacks_to_too_much_is_refused(write, monkeypatch, suffix):
    monkeypatch.setattr(reading, "ALWAYS_UNPACKED", 1000)
    text, archive = b"item_id\n" + b"1\n" * 500_000, io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr("t.csv", text)
    with pytest.raises(DataError, match="over 200 times"):
        read(write(f"t.{suffix}", gzip.compress(text) if suffix == "csv.gz" else archive.getvalue()))


def test_parquet_numbers_become_whole_ids_and_blanks(tmp_path):
    pd.DataFrame({"item_id": [1, 2], "user_id": [4006381333931.0, None]}).to_parquet(tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet", ["item_id"], ["user_id"])
    assert table.values.tolist() == [["1", "4006381333931"], ["2", ""]]


def test_database_nulls_are_nobody_but_can_be_an_item(write):
    table = read_table(write("t.csv", "item_id,user_id\nNULL,NULL\n2,\\N\n3,NA\n"), ["item_id"], ["user_id"])
    assert table.values.tolist() == [["NULL", ""], ["2", ""], ["3", "NA"]]


def test_quantities_keep_their_sign_in_any_spelling(write):
    signs = {"2": 1, "1.234,5": 1, "1 200": 1, "0,5": 1, "": 1, "0": 0, "0.00": 0, "-1": -1, "(3)": -1, "\u22122": -1}
    path = write("t.csv", "item_id;qty\n" + "".join(f"a;{text}\n" for text in signs))
    assert quantity_signs(read_table(path, ["item_id"], ["quantity"])).tolist() == list(signs.values())
    for text in ("many", "\uff11"):
        with pytest.raises(DataError, match=f"row 2: qty '{text}' is not a number"):
            quantity_signs(read_table(write("t.csv", f"item_id,qty\na,{text}\n"), ["item_id"], ["quantity"]))
