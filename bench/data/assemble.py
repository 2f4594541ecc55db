"""From tables of text ids to a dataset's numbered tables. Every layout ends here."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bench.data.options import ReadOptions
from bench.data.tables.times import parse_times
from bench.data.tables.values import refuse
from bench.data.wording import count, examples
from bench.dataset import Dataset
from bench.errors import DataError


def assemble(
    name: str,
    items: pd.DataFrame,
    bundles: pd.DataFrame,
    log: pd.DataFrame | None,
    log_options: ReadOptions,
    later_log: pd.DataFrame | None = None,
) -> Dataset:
    """Number the rows of the bundles and the logs, all from `read_table`. The notes say what was left out.

    `bundles` may have a column `time`, in seconds.
    """
    notes: list[str] = []
    nothing = pd.DataFrame({"item_id": pd.Series(dtype=str)})
    log, later_log = (nothing if table is None else table for table in (log, later_log))
    bundles = usable_bundles(bundles.assign(item=_bundle_items(bundles, items["item_id"])), notes)
    numbered_bundles = pd.DataFrame({"bundle": bundles["bundle_id"].factorize()[0], "item": bundles["item"].to_numpy()})
    numbered_log = pd.DataFrame({"item": positions(log["item_id"], items["item_id"])})
    numbered_later = pd.DataFrame({"item": positions(later_log["item_id"], items["item_id"])})
    for column, number in {"user_id": "user", "order_id": "order"}.items():
        numbers = _number_sources(log, bundles, later_log, column)
        numbered_log[number], numbered_bundles[number], numbered_later[number] = numbers
    numbered_bundles["time"] = bundles["time"].to_numpy() if "time" in bundles else np.nan
    if "user_id" in log and (rows := (log["user_id"] == "NA").sum()):
        notes.append(f"The user id 'NA' ({count(rows, 'log row')}) counts as one user. Blank it if it means unknown.")
    for table, numbered in ((log, numbered_log), (later_log, numbered_later)):
        numbered["time"] = parse_times(table, log_options).to_numpy() if "timestamp" in table else np.nan
    numbered_bundles = numbered_bundles.sort_values("bundle", kind="stable", ignore_index=True)
    numbered_log, numbered_later = _known_rows(log, numbered_log, notes), _known_rows(later_log, numbered_later, notes)
    return Dataset(name, items, numbered_bundles, numbered_log, tuple(notes), later_log=numbered_later)


def positions(ids: pd.Series, known: pd.Series | pd.Index) -> np.ndarray:
    """Where each id stands among the known ones, or -1."""
    found = pc.index_in(pa.array(ids, pa.large_string()), value_set=pa.array(known, pa.large_string()))
    return np.asarray(found.fill_null(-1), dtype=np.int64)


def usable_bundles(bundles: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Keep each item once in its bundle, and the bundles that can give both a seed and a target."""
    distinct = bundles.drop_duplicates(["bundle_id", "item_id"])
    if len(distinct) < len(bundles):
        notes.append(f"Left out {count(len(bundles) - len(distinct), 'row')} repeating an item within its bundle.")
    alone = ~distinct["bundle_id"].duplicated(keep=False)
    if alone.all():
        raise DataError(
            f"{bundles.attrs['path']} has no bundle of two or more items. "
            "It needs one row per item, and the rows of a bundle share their bundle_id."
        )
    if alone.any():
        notes.append(f"Left out {count(alone.sum(), 'bundle')} of one item: {examples(distinct['bundle_id'][alone])}.")
    return distinct[~alone]


def _number_sources(log: pd.DataFrame, bundles: pd.DataFrame, later_log: pd.DataFrame, column: str) -> list[np.ndarray]:
    """Users or orders of the three tables under one numbering, with -1 for a blank.

    A source that the log lacks gets a number of its own: a held-out order is known, and known not to be in the log.
    """
    columns = (table.get(column, pd.Series("", index=table.index, dtype=str)) for table in (log, bundles, later_log))
    logged, named, later = (ids.mask(ids == "") for ids in columns)
    # A bundle's source may be written on one of its rows alone.
    named = named.fillna(named.groupby(bundles["bundle_id"]).transform("first"))
    numbers, _ = pd.concat([logged, named, later]).factorize()
    return np.split(numbers, [len(log), len(log) + len(bundles)])


def _bundle_items(bundles: pd.DataFrame, known: pd.Series) -> np.ndarray:
    rows = positions(bundles["item_id"], known)
    unknown = bundles["item_id"][rows < 0]
    if len(unknown):
        others = f" All unknown ids: {examples(unknown)}." if unknown.nunique() > 1 else ""
        cure = _near_miss(unknown.iloc[0], known) or "Add it there (an id alone will do), or remove this row."
        refuse(bundles, "item_id", pd.Series(rows < 0), f"is not among the items. {cure}{others}")
    return rows


def _near_miss(item_id: str, known: pd.Series) -> str:
    alike = known[known.str.lower().str.lstrip("0") == item_id.lower().lstrip("0")]
    return f"'{alike.iloc[0]}' is, but case and leading zeros count. Spell them alike." if len(alike) else ""


def _known_rows(log: pd.DataFrame, numbered: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """A log often mentions products that have since left the catalogue."""
    unknown = numbered["item"].to_numpy() < 0
    if not unknown.any():
        return numbered
    ids = examples(log["item_id"][unknown].unique())
    if unknown.all():
        raise DataError(f"No item of {log.attrs['path']} is among the items: {ids}. Use the same ids in both.")
    notes.append(f"Left out {count(unknown.sum(), 'log row')} whose item is not in the catalogue: {ids}.")
    return numbered[~unknown].reset_index(drop=True)
