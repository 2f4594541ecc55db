"""Timestamps in any of their usual spellings, to seconds since 1970."""

import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bench.data.options import DateOrder, ReadOptions, TimeUnit
from bench.data.tables.values import NOBODY, refuse

_NUMBER = r"\d+([.,]\d+)?([Ee]\+?\d+)?"
COMPACT = r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{6})?"
SHORT_DATE = r"^(\d\d?)[./-] ?(\d\d?)[./-] ?(\d{4}|\d\d),?( .*|T.*)?$"
YEAR_FIRST = r"^(\d{4})[./-](\d\d?)[./-](\d\d?)"
_MONTH_NAME = r"\d.*(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec).*\d\d|[a-z]{3}(.* \d\d?\w*,? .*\d{4}|-\d\d?-\d\d)"
_TO_YEAR_FIRST = {DateOrder.DMY: r"\3-\2-\1\4", DateOrder.MDY: r"\3-\1-\2\4", DateOrder.YMD: r"\1-\2-\3\4"}
# Those that Amazon's reports use. Others, such as CST and IST, stand for several zones.
_ZONES = {"PST": "-8", "PDT": "-7", "EST": "-5", "EDT": "-4", "BST": "+1", "CET": "+1", "CEST": "+2", "JST": "+9"}
DAY = 86_400
_YEAR_10_000 = 253_402_300_800
_SPREADSHEET_1970 = 25_569
_SPREADSHEET_2100 = 73_051


def parse_times(table: pd.DataFrame, options: ReadOptions) -> pd.Series:
    """The `timestamp` column of a table from `read_table`, with NaN for blanks. Times without a zone count as UTC."""
    text = table["timestamp"]
    given = (text != "") & ~text.isin([*NOBODY, "NA", "NaT", "0000-00-00", "0000-00-00 00:00:00"])
    numeric = text.str.fullmatch(_NUMBER)
    if options.time_unit is None and text[numeric].str.fullmatch(COMPACT).all():
        numeric[:] = False
    seconds = pd.Series(np.nan, index=table.index)
    if numeric.any():
        seconds[numeric] = _from_numbers(table.loc[numeric, ["timestamp"]], options)
    if (dates := given & ~numeric).any():
        # Lines of one order share a time, so each spelling is parsed once.
        spelling, _ = text[dates].factorize()
        first = np.unique(spelling, return_index=True)[1]
        seconds[dates] = _from_dates(table.loc[dates, ["timestamp"]].iloc[first], options).to_numpy()[spelling]
    complaint = "is not a date. Write it like 2024-01-31 14:30:00, or as seconds since 1970."
    refuse(table, "timestamp", given & ~(seconds < _YEAR_10_000), complaint)
    return seconds


def _from_numbers(table: pd.DataFrame, options: ReadOptions) -> np.ndarray:
    numbers = pc.cast(pa.array(table["timestamp"].str.replace(",", ".")), pa.float64()).to_numpy()
    refuse(
        table,
        "timestamp",
        table["timestamp"].str.contains(r"^\d[.,]\d{1,5}E\+\d+$"),
        "is a time that a spreadsheet has rounded. Export the file again, with this column formatted as text.",
    )
    if options.time_unit is TimeUnit.SPREADSHEET_DAYS:
        return np.round((numbers - _SPREADSHEET_1970) * DAY)
    if options.time_unit is not None:
        return numbers / (1000 if options.time_unit is TimeUnit.MILLISECONDS else 1)
    if numbers.min() > _SPREADSHEET_1970 and numbers.max() < _SPREADSHEET_2100:
        cure = options.cure("time_unit", "days", "write the dates like 2024-01-31")
        complaint = f"could count days, as spreadsheets do (days), or seconds (s). {cure}"
        refuse(table, "timestamp", table["timestamp"] != "", complaint)
    # 1e11 seconds is the year 5138 and 1e11 milliseconds is 1973, so the size of a number gives its unit.
    return numbers / np.select([numbers >= 1e17, numbers >= 1e14, numbers >= 1e11], [1e9, 1e6, 1e3], 1)


def _from_dates(table: pd.DataFrame, options: ReadOptions) -> pd.Series:
    text = table["timestamp"].str.replace("[\u00a0\u202f]", " ", regex=True).str.replace(r" (UTC|GMT)$", "", regex=True)
    for zone, hours in _ZONES.items() if text.str.endswith("T").any() else ():
        text = text.str.replace(f" {zone}$", f" {hours}", regex=True)
    # In GMT+0100 the clock is an hour ahead. The lenient parser would take it, as POSIX does, for an hour behind.
    text = text.str.replace(r" ?\(?(?:UTC|GMT) ?([+-][\d:]+)\)?(?: \(.*\))?$", r" \1", regex=True)
    text = text.str.replace(r" ([+-])(\d)(:\d\d)?$", r" \g<1>0\2\3", regex=True)
    short = text.str.contains(SHORT_DATE.replace("(", "(?:"))
    seconds = _parse(text.mask(short, ""))
    if short.any():
        seconds[short] = _from_short_dates(table[short], text[short], options)
    return seconds


def _from_short_dates(table: pd.DataFrame, text: pd.Series, options: ReadOptions) -> pd.Series:
    """Dates such as 01/02/2024, where the whole column decides whether the day or the month comes first."""

    def read_as(order: DateOrder) -> pd.Series:
        year_first = text.str.replace(SHORT_DATE, _TO_YEAR_FIRST[order], regex=True)
        return _parse(
            year_first.str.replace(r"^([7-9]\d-)", r"19\1", regex=True).str.replace(r"^(\d\d-)", r"20\1", regex=True)
        )

    if options.date_order is not None:
        seconds = read_as(options.date_order)
        refuse(table, "timestamp", seconds.isna(), f"is not a date in the order {options.date_order}.")
        return seconds
    day_first, month_first = read_as(DateOrder.DMY), read_as(DateOrder.MDY)
    if day_first.notna().all() and month_first.notna().all():
        cure = options.cure("date_order", "dmy", "write the dates like 2024-01-31")
        complaint = f"could have the day first (dmy) or the month first (mdy), and no other row tells. {cure}"
        refuse(table, "timestamp", day_first != month_first, complaint)
    best, other = sorted([day_first, month_first], key=lambda seconds: seconds.isna().sum())
    complaint = "has day and month in another order than the other rows. Write all dates in one order."
    refuse(table, "timestamp", best.isna() & other.notna(), complaint)
    return best


def _parse(text: pd.Series) -> pd.Series:
    """Dates that start with the year or name the month. Anything else is NaN."""
    text = text.str.replace(YEAR_FIRST, r"\1-\2-\3", regex=True)
    with suppress(pa.ArrowInvalid):
        moments = pc.cast(pa.array(text), pa.timestamp("us")).cast(pa.int64())
        return pd.Series(moments.to_numpy() / 1e6, index=text.index)
    # The lenient parsers would take `now`, or a bare time of day, for a date.
    whole = text.str.contains(r"^\d{4}-(?:0?[1-9]|1[0-2])-\d|^\d{8}") | text.str.match(f".*({_MONTH_NAME})", case=False)
    seconds = pd.Series(np.nan, index=text.index)
    for layout in ("ISO8601", "%Y-%m-%d %I:%M %p", "%Y-%m-%d %I:%M:%S %p", "mixed"):
        rest = whole & seconds.isna()
        with warnings.catch_warnings(action="ignore"):
            parsed = pd.to_datetime(text[rest], format=layout, errors="coerce", utc=True)
        seconds[rest] = (parsed - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    return seconds
