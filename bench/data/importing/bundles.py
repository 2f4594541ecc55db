"""Test bundles: the shop's curated ones, or else its latest orders."""

import math

import numpy as np
import pandas as pd

from bench.data.assemble import positions, usable_bundles
from bench.data.folder import SOURCES
from bench.data.importing.lines import drop
from bench.data.wording import count, examples
from bench.errors import DataError

TEST_SHARE = 0.2
SMALLEST, LARGEST = 2, 10
_DAY = 86_400


def curated_bundles(bundles: pd.DataFrame, items: pd.DataFrame, excluded: set[str], report: list[str]) -> pd.DataFrame:
    unknown = positions(bundles["item_id"], items["item_id"]) < 0
    if len(bundles) and unknown.all():
        raise DataError(
            f"No item of {bundles.attrs['path']} is in the orders or the catalogue: {examples(bundles['item_id'])}. "
            "It needs one row per item, under the same ids; --bundles-item names their column."
        )
    on_purpose = bundles["item_id"].isin(excluded)
    for rows, kind in ((on_purpose, "excluded"), (unknown & ~on_purpose, "in neither the orders nor the catalogue")):
        if rows.any():
            ids = examples(bundles["item_id"][rows])
            report.append(f"Left out {count(rows.sum(), 'bundle row')} whose item is {kind}: {ids}.")
    return usable_bundles(bundles[~unknown], report)


def hold_out_latest(lines: pd.DataFrame, report: list[str]) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The bundles, the log that ends before the first order that could have become one, and all lines after it."""
    if "timestamp" in lines:
        lines = drop(lines, lines["timestamp"].isna(), "without a time, which may lie in the test period", report)
        moments = lines["timestamp"]
    else:
        report.append("The orders have no times, so the file's last orders count as the latest.")
        moments = pd.Series(np.arange(len(lines)), index=lines.index)
    baskets = _baskets(lines, report)
    starts = moments.groupby(baskets).transform("min")
    ordered = np.sort(moments.groupby(baskets).min().to_numpy())
    # Orders of the same moment stay on one side, or the log would not end before the bundles.
    cutoff = ordered[-math.ceil(len(ordered) * TEST_SHARE)] if len(ordered) else -math.inf
    log = lines[moments < cutoff]
    latest = lines.assign(bundle_id=baskets)[starts >= cutoff].drop_duplicates(["bundle_id", "item_id"])
    sizes = latest.groupby("bundle_id")["item_id"].transform("size")
    bundles = latest[sizes.between(SMALLEST, LARGEST)]
    if log.empty or bundles.empty:
        lack = (
            "no order comes before the latest fifth"
            if log.empty
            else f"none of the latest fifth has {SMALLEST} to {LARGEST} items"
        )
        raise DataError(
            f"Cannot make test bundles from {count(len(ordered), 'order')}: {lack}. "
            "Check --order and --time, export a longer period, or give curated bundles with --bundles."
        )
    since = f", from {pd.Timestamp(cutoff, unit='s'):%Y-%m-%d %H:%M} on" if "timestamp" in lines else ""
    report.append(
        f"The bundles are the orders of {SMALLEST} to {LARGEST} items among the latest "
        f"{latest['bundle_id'].nunique():,} of {len(ordered):,}{since}. The log ends before them."
    )
    report.append(
        f"Neither tested nor in the log: {count(len(lines) - len(log) - len(bundles), 'line')} of that period, with "
        f"{count((sizes < SMALLEST).sum(), 'order')} of one item and "
        f"{latest['bundle_id'][sizes > LARGEST].nunique():,} of more than {LARGEST}."
    )
    if "timestamp" in bundles:
        bundles = bundles.assign(timestamp=starts.loc[bundles.index])
    known = [column for column in (*SOURCES, "timestamp") if column in bundles]
    return bundles[["bundle_id", "item_id", *known]], log, lines[moments >= cutoff]


def _baskets(lines: pd.DataFrame, report: list[str]) -> pd.Series:
    """The order of each line, or NaN."""
    if "order_id" in lines:
        return lines["order_id"].mask(lines["order_id"] == "")
    if "timestamp" not in lines:
        raise DataError(
            "Test bundles are made from orders, and this file has neither orders nor times. "
            "Name one of them with --order or --time, or give curated bundles with --bundles."
        )
    report.append("There are no order ids, so a customer's purchases of one day (UTC) count as an order.")
    days = pd.to_datetime(lines["timestamp"] // _DAY, unit="D").astype("date32[pyarrow]").astype(str)
    return lines["user_id"] + " " + days
