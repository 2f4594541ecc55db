"""Test bundles: the shop's curated ones, or else its latest orders."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bench.data.assemble import positions, usable_bundles
from bench.data.folder import SOURCES
from bench.data.importing.evidence import Column
from bench.data.importing.lines import drop
from bench.data.tables.times import DAY
from bench.data.wording import count, examples
from bench.errors import DataError


@dataclass(frozen=True)
class Split:
    """Which orders become test bundles."""

    test_share: float = 0.2
    min_size: int = 2
    max_size: int | None = None
    """By default 10 for orders, and any for curated bundles."""

    def __post_init__(self) -> None:
        if not 0 < self.test_share < 1:
            raise DataError(f"--test-share is {self.test_share:g}. Give a share between 0 and 1, such as 0.2.")
        if self.min_size < 2 or (self.max_size is not None and self.max_size < self.min_size):
            raise DataError("A bundle needs a seed and a target: --min-size is at least 2, and --max-size no less.")


def curated_bundles(
    bundles: pd.DataFrame, items: pd.DataFrame, excluded: set[str], split: Split, report: list[str]
) -> pd.DataFrame:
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
    bundles = usable_bundles(bundles[~unknown], report)
    sized = (
        bundles.groupby("bundle_id")["item_id"].transform("size").between(split.min_size, split.max_size or math.inf)
    )
    if not sized.any():
        raise DataError(f"No bundle of {bundles.attrs['path']} has such a size. Check --min-size and --max-size.")
    if not sized.all():
        ids = bundles["bundle_id"][~sized]
        report.append(f"Left out {count(ids.nunique(), 'bundle')} of other sizes than asked for: {examples(ids)}.")
    return bundles[sized]


def hold_out_latest(
    lines: pd.DataFrame, split: Split, report: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The bundles, the log that ends before the first order that could have become one, and all lines after it."""
    if "timestamp" in lines:
        lines = drop(lines, lines["timestamp"].isna(), "without a time, which may lie in the test period", report)
        moments = lines["timestamp"]
    else:
        lines = _oldest_first(lines, report)
        moments = pd.Series(np.arange(len(lines)), index=lines.index)
    smallest, largest = split.min_size, split.max_size or max(10, split.min_size)
    baskets = _baskets(lines, report)
    starts = moments.groupby(baskets).transform("min")
    ordered = np.sort(moments.groupby(baskets).min().to_numpy())
    # Orders of the same moment stay on one side, or the log would not end before the bundles.
    cutoff = ordered[-math.ceil(round(len(ordered) * split.test_share, 9))] if len(ordered) else -math.inf
    log = lines[moments < cutoff]
    latest = lines.assign(bundle_id=baskets)[starts >= cutoff].drop_duplicates(["bundle_id", "item_id"])
    sizes = latest.groupby("bundle_id")["item_id"].transform("size")
    bundles = latest[sizes.between(smallest, largest)]
    if log.empty or bundles.empty:
        lack = (
            f"no order comes before the latest {split.test_share:.0%}"
            if log.empty
            else f"none of the latest {split.test_share:.0%} has {smallest} to {largest} items"
        )
        raise DataError(
            f"Cannot make test bundles from {count(len(ordered), 'order')}: {lack}. "
            "Check --order and --time, export a longer period, or give curated bundles with --bundles. "
            "If one cell lists an order's items, pass --item-separator."
        )
    since = f", from {pd.Timestamp(cutoff, unit='s'):%Y-%m-%d %H:%M} on" if "timestamp" in lines else ""
    report.append(
        f"The bundles are the orders of {smallest} to {largest} items among the latest "
        f"{latest['bundle_id'].nunique():,} of {len(ordered):,}{since}. The log ends before them."
    )
    if untested := len(lines) - len(log) - len(bundles):
        small, large = (latest["bundle_id"][other].nunique() for other in (sizes < smallest, sizes > largest))
        report.append(
            f"Neither tested nor in the log: {count(untested, 'line')} of that period, "
            f"with {count(small, 'smaller order')} and {large:,} larger."
        )
    if "timestamp" in bundles:
        bundles = bundles.assign(timestamp=starts.loc[bundles.index])
    known = [column for column in (*SOURCES, "timestamp") if column in bundles]
    return bundles[["bundle_id", "item_id", *known]], log, lines[moments >= cutoff]


def _oldest_first(lines: pd.DataFrame, report: list[str]) -> pd.DataFrame:
    """Lines without times stay as they are, unless they run newest first or are not sorted by order at all."""
    if "order_id" in lines:
        orders = Column(lines["order_id"])
        digits = orders.distinct.str.replace(r"[^0-9]", "", regex=True)
        places = digits.str.zfill(digits.str.len().max()).rank(method="first").to_numpy()
        falling = len(places) > 2 and (np.diff(places) < 0).mean() > 0.9
        if falling or (orders.repeats and not orders.comes_in_runs()):
            how = "falling numbers" if falling else "scattered lines"
            report.append(f"The orders have no times and {how}, so the highest numbers count as the latest.")
            # A line without an order stays beside the line above it.
            place = pd.Series(places[orders.codes]).where(orders.given).ffill()
            return lines.iloc[np.argsort(place.fillna(0).to_numpy(), kind="stable")]
    report.append("The orders have no times, so the file's last orders count as the latest.")
    return lines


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
    days = pd.to_datetime(lines["timestamp"] // DAY, unit="D").astype("date32[pyarrow]").astype(str)
    return lines["user_id"] + " " + days
