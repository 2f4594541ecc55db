import math
import random
from datetime import UTC, datetime, timedelta, timezone

import pytest

from bench.data.options import DateOrder, ReadOptions, TimeUnit
from bench.data.tables import read_table
from bench.data.tables.times import parse_times
from bench.errors import DataError

RNG = random.Random(0)
MOMENTS = [datetime.fromtimestamp(60 * RNG.randrange(15_000_000, 30_000_000), UTC) for _ in range(40)]


@pytest.fixture
def parse(write):
    def parse(texts, **options):
        path = write("log.tsv", "item_id\ttimestamp\n" + "".join(f"a\t{text}\n" for text in texts))
        table = read_table(path, ["item_id"], ["timestamp"])
        return parse_times(table, ReadOptions(**options, flag_prefix="--")).tolist()

    return parse


@pytest.mark.parametrize(
    "layout",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.000Z",
        "%Y-%m-%d %H:%M:%S UTC",
        "%Y/%m/%d %H:%M",
        "%Y%m%d%H%M%S",
        "%d/%m/%Y %H:%M",
        "%d.%m.%y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%m/%d/%Y, %I:%M:%S %p",
        "%d-%b-%Y %H:%M",
        "%B %d, %Y %I:%M %p",
        "%a, %d %b %Y %H:%M:%S +0000",
    ],
)
def test_dates_in_any_layout(parse, layout):
    assert parse(moment.strftime(layout) for moment in MOMENTS) == [moment.timestamp() for moment in MOMENTS]


@pytest.mark.parametrize("suffix", ["", ".0", "000", "000000", "000000000"])
def test_numbers_in_any_unit(parse, suffix):
    seconds = [int(moment.timestamp()) for moment in MOMENTS]
    assert parse(f"{number}{suffix}" for number in seconds) == pytest.approx(seconds, abs=1e-3)


def test_zones_may_differ_between_rows(parse):
    local = [moment.astimezone(timezone(timedelta(hours=n % 3))) for n, moment in enumerate(MOMENTS)]
    assert parse(moment.strftime("%Y-%m-%d %H:%M:%S %z") for moment in local) == [at.timestamp() for at in MOMENTS]


@pytest.mark.parametrize(
    ("text", "hours_ahead"),
    [
        ("Tue Jan 02 2024 12:00:00 GMT+0100 (Central European Standard Time)", 1),
        ("Jan 2, 2024 12:00 PM GMT-5", -5),
        ("2024-01-02 12:00:00 UTC+05:30", 5.5),
        ("2024-01-02 12:00 (GMT-08:00)", -8),
        ("2 Jan 2024 12:00 GMT+10", 10),
        ("Jan 2, 2024 12:00:00 PM PST", -8),
        ("2024/01/02 12:00:00 JST", 9),
    ],
)
def test_an_offset_from_gmt_has_its_everyday_sign(parse, text, hours_ahead):
    assert parse([text]) == [datetime(2024, 1, 2, 12, tzinfo=timezone(timedelta(hours=hours_ahead))).timestamp()]


def test_blanks_are_unknown_and_spellings_may_mix(parse):
    blank, null, *days = parse(["", "NULL", "1970-01-14", "14/1/1970", "1123200"])
    assert math.isnan(blank) and math.isnan(null)
    assert days == [13 * 86_400] * 3


def test_an_ambiguous_date_order_needs_the_option(parse):
    with pytest.raises(DataError, match=r"row 3: timestamp '01/02/1970'.*--date-order dmy"):
        parse(["01/01/1970", "01/02/1970"])
    assert parse(["01/02/1970"], date_order=DateOrder.DMY) == [31 * 86_400]
    assert parse(["01/02/1970"], date_order=DateOrder.MDY) == [86_400]
    assert parse(["70/01/02"], date_order=DateOrder.YMD) == [86_400]
    with pytest.raises(DataError, match="not a date in the order mdy"):
        parse(["13/02/1970"], date_order=DateOrder.MDY)


def test_spreadsheet_days_need_the_option(parse):
    with pytest.raises(DataError, match="--time-unit days"):
        parse(["45292.5"])
    assert parse(["45292,5"], time_unit=TimeUnit.SPREADSHEET_DAYS) == [datetime(2024, 1, 1, 12, tzinfo=UTC).timestamp()]
    assert parse(["45292"], time_unit=TimeUnit.SECONDS) == [45_292]


def test_two_date_orders_in_one_column_are_refused(parse):
    with pytest.raises(DataError, match=r"row 4.*another order"):
        parse(["13/01/2024", "14/01/2024", "01/15/2024"])


@pytest.mark.parametrize(
    "text", ["now", "08:26", "soon", "March", "2024-13-01", "31/31/2024", "1e40", "1.7E+12", "2024-01-01 10:00 XYZ"]
)
def test_what_is_no_date_is_never_guessed(parse, text):
    with pytest.raises(DataError, match="row 3: timestamp"):
        parse(["2024-01-01", text])
